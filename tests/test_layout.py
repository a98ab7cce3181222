import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "host/rsshost"
LAYERS = ["runtime", "syntax", "checker", "compile", "embed", "storage", "formats", "agent", "tools"]


def imports(node):
    """Those that run, so not the ones under `if TYPE_CHECKING`."""
    if isinstance(node, ast.ImportFrom):
        yield node.module
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports(child)


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_a_package_imports_only_those_before_it(layer):
    used = {name for path in (PACKAGE / layer).rglob("*.py") for name in imports(ast.parse(path.read_bytes()))}
    assert any(name.startswith("rsshost.") for name in used)
    assert not {name for name in used for later in LAYERS[LAYERS.index(layer) + 1 :] if f"rsshost.{later}" in name}
