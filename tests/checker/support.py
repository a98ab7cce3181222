"""Checks sources that exist only in memory."""

import errno
import re

from rsshost.checker.analyse import analyse


def reader(text):
    """`text` is main.rss, up to any line `--- other.rss`."""
    parts = re.split(r"(?m)^--- (\S+)\n", text)
    files = {"main.rss": parts[0], **dict(zip(parts[1::2], parts[2::2], strict=True))}

    def read(path):
        if path not in files:
            raise FileNotFoundError(errno.ENOENT, "No such file or directory", path)
        return files[path].encode()

    return read


def analysed(text, **options):
    return analyse("main.rss", read=reader(text), **options)


def codes(text, **options):
    """Short examples leave much unused, so that is passed over."""
    return [found.code for found in analysed(text, **options).diagnostics if not found.code.startswith("unused-")]
