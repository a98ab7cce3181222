import ast
import tomllib
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

HOST = Path(__file__).parents[1] / "host"
LAYERS = ["runtime", "syntax", "checker", "compile", "embed", "storage", "formats", "agent", "solve", "tools"]


@cache
def import_graph(root=HOST):
    """Each module, with those that it imports anywhere: in functions and under `if TYPE_CHECKING` too."""
    paths = {
        ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (root / "rsshost").rglob("*.py")
    }
    return {
        module: set(imports(path, path.parent.relative_to(root).parts, paths)) & paths.keys()
        for module, path in paths.items()
    }


def imports(path, package, modules):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else ()
            source = ".".join(filter(None, [*start, node.module]))
            yield from (name if (name := f"{source}.{alias.name}") in modules else source for alias in node.names)


def layer_of(module):
    """The top of the package has the public names, so only the last layer may import it."""
    name = module.partition(".")[2].partition(".")[0]
    return len(LAYERS) - 1 if name in ("", "__main__") else LAYERS.index(name)


def test_a_package_imports_only_those_before_it():
    edges = [(module, used) for module, imported in import_graph().items() for used in imported]
    assert {layer_of(module) for module, _ in edges} == set(range(len(LAYERS)))
    assert [(module, used) for module, used in edges if layer_of(used) > layer_of(module)] == []


def test_no_modules_import_one_another_in_a_circle():
    TopologicalSorter(import_graph()).prepare()  # Its CycleError lists the modules of a circle.


@pytest.mark.parametrize(
    "source",
    [
        "import rsshost.b",
        "from rsshost import b",
        "from . import b",
        "from .b import name",
        "if TYPE_CHECKING:\n    from rsshost.b import Name",
        "def late():\n    import rsshost.b as b",
    ],
)
def test_every_form_of_import_is_seen(source, tmp_path):
    (tmp_path / "rsshost").mkdir()
    (tmp_path / "rsshost/a.py").write_text(source)
    (tmp_path / "rsshost/b.py").write_text("import rsshost.a")
    with pytest.raises(CycleError):
        TopologicalSorter(import_graph(tmp_path)).prepare()


def test_a_wheel_gets_every_package():
    listed = tomllib.loads((HOST.parent / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    found = {".".join(path.parent.relative_to(HOST).parts) for path in HOST.rglob("__init__.py")}
    assert found == set(listed) - {"rsshost.grammar", "rsshost.rss"}
