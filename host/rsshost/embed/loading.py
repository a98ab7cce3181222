"""From a path to a Policy. With a warm cache, this imports neither Lark nor the compiler."""

import copyreg
import os
from collections.abc import Callable, Collection, Mapping
from functools import cache
from importlib import import_module

from rsshost.embed import code_cache, prebuilt
from rsshost.embed.host import Host
from rsshost.embed.policy import Policy
from rsshost.runtime import library
from rsshost.runtime.limits import Limits
from rsshost.runtime.signatures import signatures
from rsshost.runtime.source import read_file
from rsshost.runtime.stack import roomy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path

    from rsshost.checker.program import Program
    from rsshost.embed.host import Store
    from rsshost.runtime.compiled import Compiled


def load(
    path: str | os.PathLike[str],
    *,
    limits: Limits | None = None,
    functions: Mapping[str, Callable[..., object]] | None = None,
    storage: "Store | None" = None,
    on_print: Callable[[str], object] | None = None,
    passes: Collection[str] | None = None,
    read: Callable[[str], bytes] = read_file,
) -> Policy:
    """Compiles an RSS file with its imports, and runs its top level.

    The script gets the host `functions` by their full names, and `storage` as `storage::execute`. What it prints goes
    to `on_print`, or else to stderr. `read` fetches sources that are not on disk, raising FileNotFoundError for one
    that does not exist. `passes` is for tests: it names the only optimisations to apply.

    Raises OSError if the file cannot be read, CompileError if it is not valid, and ScriptError if its top level fails.
    """
    return _load(
        os.fspath(path), limits or Limits(), Host(functions, storage, on_print), passes, read, os.path.realpath
    )


def restore(
    path: str,
    files: Mapping[str, bytes | None],
    real_paths: Mapping[str, str],
    limits: Limits,
    host: Host,
    library_folder: str,
) -> Policy:
    """Unpickles a Policy from its sources, which need not be on this machine. It keeps its own standard library."""

    def read(name: str) -> bytes:
        if library.is_bundled(name):
            name = library_folder + name.removeprefix(library.folder())
        if (data := files.get(name)) is None:
            raise FileNotFoundError(name)
        return data

    return _load(path, limits, host, None, read, lambda name: real_paths.get(name, name))


def _reduce(policy: Policy) -> "tuple[Callable[..., Policy], tuple[object, ...]]":
    compiled = policy._compiled
    return restore, (policy.path, compiled.files, compiled.real_paths, policy.limits, policy._host, library.folder())


# Unpickling loads the sources again, so how a Policy pickles is this module's business.
copyreg.pickle(Policy, _reduce)


def cache_key(path: str, source: bytes, limits: Limits, host: Host, passes: Collection[str] | None = None) -> str:
    functions = sorted(host.supplied), signatures(host.supplied)
    return code_cache.key(path, source, tuple(limits), functions, None if passes is None else sorted(passes))


def _load(
    path: str,
    limits: Limits,
    host: Host,
    passes: Collection[str] | None,
    read: Callable[[str], bytes],
    resolve: Callable[[str], str],
) -> Policy:
    read = cache(library.with_library(read))  # A pipe can be read only once.
    key = cache_key(path, read(path), limits, host, passes)
    compiled = code_cache.find(key, read, resolve)
    if compiled is None:
        compiled = None if host.supplied or passes is not None else prebuilt.find(path, limits, read, resolve)
        compiled = compiled or _compiler()(checked(path, host.supplied, read, resolve), limits, passes)
        code_cache.keep(key, compiled)
    return Policy(compiled, limits, host)


@roomy
def _compiler() -> "Callable[[Program, Limits, Collection[str] | None], Compiled]":
    """Importing it, with the checker and Lark, takes more stack than most sources do."""
    from rsshost.compile.compiler import compile_program

    import_module("rsshost.checker.analyse")

    return compile_program


def checked(
    path: str,
    functions: Collection[str] = (),
    read: Callable[[str], bytes] = read_file,
    resolve: Callable[[str], str] = os.path.realpath,
) -> "Program":
    from rsshost.checker.analyse import analyse
    from rsshost.syntax.errors import CompileError

    program = analyse(path, functions=functions, read=read, resolve=resolve, lints=False)
    if errors := [found for found in program.diagnostics if found.severity == "error"]:
        raise CompileError(errors)
    return program


def bundled(name: str) -> "Path":
    """The path of a file that ships with the package, such as "agent/main.rss"."""
    from pathlib import Path

    folder = Path(*import_module("rsshost.rss").__path__)
    if not (folder / name).exists():
        names = ", ".join(
            sorted(f"{kind}/{path.name}" for kind in ("agent", "hooks") for path in folder.glob(f"{kind}/*.rss"))
        )
        raise FileNotFoundError(f"no bundled file is named {name!r}; the policies are {names}")
    return folder / name
