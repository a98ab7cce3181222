"""The things that a name can stand for, and the files that declare them."""

from typing import Literal

from attrs import Factory, define

from rsshost.runtime import library
from rsshost.runtime.builtins.registry import Builtin
from rsshost.runtime.signatures import Signature
from rsshost.runtime.source import Source
from rsshost.syntax import tree
from rsshost.syntax.diagnostics import Diagnostic


@define(eq=False)
class Module:
    """A file, and the names that hold in all of it. Of two declarations of one name, the first counts."""

    source: Source
    file: tree.File
    # Its syntax errors, in text order.
    mistakes: list[Diagnostic] = Factory(list)
    functions: dict[str, tree.Fn] = Factory(dict)
    structs: dict[str, tree.Struct] = Factory(dict)
    # For the `m` of `m::f(...)`, each `use` that gives it a meaning.
    namespaces: dict[str, list[tree.Use]] = Factory(dict)
    # The functions that it may call by a bare name; two are ambiguous. A str is the full name of a host function.
    imported: dict[str, list[tree.Fn | str]] = Factory(dict)

    @property
    def exports(self) -> dict[str, tree.Fn]:
        return {name: node for name, node in self.functions.items() if node.public}

    @property
    def is_standard(self) -> bool:
        return library.is_bundled(self.source.path)


@define(eq=False)
class Variable:
    """A variable of one body: a file's top level, a function or a closure.

    A body that uses an outer variable has a Variable of its own for it, whose `outer` belongs to the body directly
    around it; bodies in between capture it in turn. A capture is a snapshot, or if `shared`, the very same cell.
    """

    name: str
    declaration: tree.Binding
    outer: "Variable | None" = None
    shared: bool = False
    # The capture by which the closure of `let f = |x| ...` calls `f`. It holds that closure; `outer` may be unset.
    itself: bool = False
    # "pattern" is a name of `for (k, v)` or `Some(name)`; a range variable is a "let".
    role: Literal["let", "parameter", "capture", "pattern"] = "let"
    # A capture that is read other than under `.copy()` or `&`.
    read_plainly: bool = False
    # It is given a value after its first.
    reassigned: bool = False
    # Where it is named, in this body or through a capture.
    uses: list[tree.Name] = Factory(list)
    # The statement of its `declaration`, if that is a `let`.
    let: tree.Let | None = None
    # The offset up to which its name can be used. A capture has none of its own.
    scope_end: int = 0


@define(eq=False)
class Function:
    """A `fn` with a body, or a closure. `parent` is the function in whose body it stands, if any."""

    node: tree.Fn | tree.Closure
    module: Module
    parent: "Function | None"
    captures: list[Variable] = Factory(list)
    # The calls directly in its body.
    calls: list[tree.Call] = Factory(list)
    # It has a `+` or `+=` with an operand that mentions a parameter.
    adds_parameter: bool = False


@define(eq=False)
class HostFunction:
    """A function that the embedder supplies under `name`, such as `clock::now_ms`."""

    name: str
    declaration: tree.Fn | None
    # From its Python annotations. A declaration in the script takes their place.
    signature: Signature | None = None


Callee = Function | HostFunction | Builtin
Meaning = Variable | Callee


def declaration_of(callee: object) -> tree.Fn | None:
    if isinstance(callee, HostFunction):
        return callee.declaration
    return callee.node if isinstance(callee, Function) and isinstance(callee.node, tree.Fn) else None
