"""Writes what `prebuilt` reads. setup.py runs this on the files that go into a wheel."""

import ast
import marshal
from pathlib import Path

from rsshost.compile.compiler import translate
from rsshost.embed import prebuilt
from rsshost.embed.loading import bundled, checked
from rsshost.runtime.limits import Limits

_MARSHAL_VERSION = 4  # Every supported Python reads it.


def write_all() -> None:
    for folder, choices in ("agent", [Limits(), prebuilt.AMPLE]), ("hooks", [Limits()]):
        for path in bundled(folder).glob("*.rss"):
            for limits in choices:
                write(path, limits)


def write(path: Path, limits: Limits) -> None:
    module, compiled = translate(checked(real_path := str(path.resolve())), limits)
    text = ast.unparse(module)
    # A line's number leads to its site, and as text each statement has a new one.
    old_lines = {new.lineno: old.lineno for new, old in zip(*map(_statements, (ast.parse(text), module)), strict=True)}
    compiled = prebuilt.moved(compiled, prebuilt.name_of, prebuilt.name_of)._replace(
        sites=[compiled.sites[old_lines.get(line, 1) - 1] for line in range(1, max(old_lines) + 1)],
        lookups={new: compiled.lookups[old] for new, old in old_lines.items() if old in compiled.lookups},
    )
    stem = prebuilt.stem(prebuilt.name_of(real_path), limits)
    Path(prebuilt.FOLDER).mkdir(exist_ok=True)
    Path(f"{stem}.py").write_bytes(text.encode())
    Path(f"{stem}.marshal").write_bytes(marshal.dumps((prebuilt.compiler_digest(), compiled[1:]), _MARSHAL_VERSION))


def _statements(module: ast.Module) -> list[ast.stmt]:
    return [node for node in ast.walk(module) if isinstance(node, ast.stmt)]
