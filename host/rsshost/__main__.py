import sys

from rsshost.tools.cli import main

sys.exit(main())
