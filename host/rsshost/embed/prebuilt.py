"""The bundled policies as they were compiled for the wheel, so that a first start needs no compiler.

Each is Python source, which suits every Python and which the installer turns into bytecode, with the rest of its
`Compiled` beside it. It serves only the very compiler, options and sources that made it. `prebuilding` writes them.
"""

import marshal
import os
from binascii import crc32
from collections.abc import Callable
from functools import cache
from importlib.machinery import SourceFileLoader

from rsshost.embed import code_cache
from rsshost.runtime import library
from rsshost.runtime.compiled import Compiled
from rsshost.runtime.limits import Limits
from rsshost.runtime.source import read_file

FOLDER = os.path.join(os.path.dirname(__file__), "prebuilt-policies")
# The runner's, for the bundled policies. They are linear in the live messages, and a session too big to prepare could
# never be compacted. With a size that the steps cannot reach, no write needs to check it.
AMPLE = Limits(steps=10**12, size=10**12)


def find(path: str, limits: Limits, read: Callable[[str], bytes], resolve: Callable[[str], str]) -> Compiled | None:
    def spelled(name: str) -> str:
        if name.startswith(f"{library.NAME}/"):
            return real(name)
        return path if name == own else os.path.normpath(os.path.join(path, os.pardir, os.pardir, name))

    def real(name: str) -> str:
        return os.path.join(os.path.dirname(library.folder()), *name.split("/"))

    own = name_of(resolve(path))
    try:
        stamp, fields = marshal.loads(read_file(f"{stem(own, limits)}.marshal"))
        if stamp != compiler_digest():
            return None
        source = f"{stem(own, limits)}.py"
        compiled = moved(Compiled([SourceFileLoader("rss", source).get_code("rss")], *fields), spelled, real)
    except OSError:
        return None
    return compiled if code_cache.is_current(compiled, read, resolve) else None


def name_of(real_path: str) -> str:
    """Such as "agent/main.rss". That of a file which is not bundled is the name of none that is."""
    return real_path.removeprefix(os.path.dirname(library.folder()) + os.sep).replace(os.sep, "/")


def stem(name: str, limits: Limits) -> str:
    return os.path.join(FOLDER, "-".join(map(str, [*name.split("/"), *limits])))


def moved(compiled: Compiled, spelled: Callable[[str], str], real: Callable[[str], str]) -> Compiled:
    return compiled._replace(
        sources=[(spelled(path), text) for path, text in compiled.sources],
        files={spelled(path): data for path, data in compiled.files.items()},
        real_paths={spelled(path): real(target) for path, target in compiled.real_paths.items()},
    )


@cache
def compiler_digest() -> list[int]:
    """By the files' contents, since an installer does not keep their times."""
    return sorted(crc32(read_file(entry.path)) for entry in code_cache.files_of(code_cache.COMPILER))
