"""Adds the compiled forms of the bundled policies to a wheel. The other settings are in pyproject.toml."""

import os
import subprocess
import sys

from setuptools import setup
from setuptools.command.build_py import build_py

PREBUILD = "import sys; sys.path.insert(0, sys.argv[1]); import rsshost.embed.prebuilding as it; it.write_all()"


class Build(build_py):
    def run(self) -> None:
        super().run()
        if not self.editable_mode:  # Its sources are about to change, and the user's cache serves it.
            command = [sys.executable, "-B", "-c", PREBUILD, os.path.abspath(self.build_lib)]
            subprocess.run(command, env=os.environ | {"RSSHOST_CACHE": os.devnull}, check=True)


setup(cmdclass={"build_py": Build})
