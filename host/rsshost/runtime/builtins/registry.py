"""How a builtin is declared: as a Python function whose annotations and docstring are its signature and manual."""

from collections.abc import Callable
from functools import cache, cached_property
from importlib import import_module
from types import UnionType

from rsshost.runtime.stack import deep
from rsshost.runtime.values import ANY, Kinds, Value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    Code = TypeVar("Code", bound=Callable[..., Value])

# The module of this package that declares each namespace; "" is the global names.
NAMESPACES = {"": "core", "bytes": "binary", "json": "json", "math": "math", "re": "regex", "runtime": "runtime"}
# A host may add functions of its own to this namespace, and a script may have a file of its name.
SHARED_NAMESPACE = "runtime"
# These hold builtins alone, so `use json;` never reads a file.
RESERVED_NAMESPACES = tuple(name for name in NAMESPACES if name not in ("", SHARED_NAMESPACE))

_declared: dict[str, dict[str, "Builtin"]] = {}
_import = cache(deep(import_module))


class Builtin:
    """Compiled code checks each argument against its annotation before the call, and trusts that of the result.

    `cost` is the steps of one call on small values. Work that grows with them is charged by the function itself,
    which gets the meter if its first parameter is named `meter`. It must not change its arguments.
    """

    def __init__(
        self,
        name: str,
        code: Callable[..., Value],
        cost: int,
        *,
        by_name: bool = True,
        keeps_kind: bool = False,
        makes: type | None = None,
        pure: bool = False,
        fails: bool = False,
        inline: str = "",
        when: tuple[str, ...] = (),
    ) -> None:
        self.name = name
        self.code = code
        self.cost = cost
        self.by_name = by_name  # False for those that can be called only through a variable
        self.keeps_kind = keeps_kind  # the result is an int if all arguments are, else a float
        self.makes = makes  # the result is a new array of members of this kind
        self.pure = pure  # it has no effect, and gives a scalar that depends only on the arguments
        self.fails = fails  # though pure, it may raise an error other than a limit's
        # A Python expression over the parameters, which stands for a call where all the tests in `when` hold. It must
        # do no more work than `cost` pays for, and a string that it makes must be at most `short`.
        self.inline = inline
        self.when = when

    @cached_property
    def metered(self) -> bool:
        return "meter" in self.code.__annotations__

    @cached_property
    def parameters(self) -> dict[str, Kinds]:
        """Without the meter, and without a `*rest`."""
        code = self.code.__code__
        names = code.co_varnames[self.metered : code.co_argcount]
        return {name: kinds_of(self.code.__annotations__[name]) for name in names}

    @cached_property
    def required(self) -> int:
        return len(self.parameters) - len(self.code.__defaults__ or ())

    @cached_property
    def result(self) -> Kinds:
        return kinds_of(self.code.__annotations__["return"])


def builtin(name: str, cost: int = 15, **traits: Value) -> "Callable[[Code], Code]":
    def declare(code: "Code") -> "Code":
        namespace, _, member = name.rpartition("::")
        _declared.setdefault(namespace, {})[member] = Builtin(name, code, cost, **traits)
        return code

    return declare


def members(namespace: str) -> dict[str, Builtin]:
    """A namespace's builtins by their short names. Raises ImportError, saying what to install, for a missing extra."""
    _import(f"rsshost.runtime.builtins.{NAMESPACES[namespace]}")
    return _declared[namespace]


def find(name: str) -> Builtin:
    namespace, _, member = name.rpartition("::")
    return members(namespace)[member]


def kinds_of(annotation: Value) -> Kinds:
    if annotation is Value:
        return ANY
    if isinstance(annotation, UnionType):
        return frozenset().union(*map(kinds_of, annotation.__args__))
    kind: Value = getattr(annotation, "__origin__", annotation)
    return frozenset({kind or type(None)})
