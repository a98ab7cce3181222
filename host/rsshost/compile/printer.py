"""The intermediate form as text for people. Nothing reads it back.

    3 |     %1 = plus n, 1    # int 1..10

The number is the source line. `%1` has no name in the source, `n.2` is a second variable named `n`, and `last n` is a
last use. The comment is what `prove` found out about the result.
"""

from collections import Counter

from rsshost.compile.domain import RAW, Domain
from rsshost.compile.ir import Atom, Block, FunctionValue, If, IRFunction, Let, Loop, Site, Static, Var, summarise
from rsshost.runtime.builtins.registry import Builtin
from rsshost.runtime.stack import deep
from rsshost.runtime.values import ANY, KIND_NAMES, MAX_INT, MIN_INT, Kinds


class Printer:
    """A variable keeps its name from one call to the next, so that two stages can be compared."""

    def __init__(self) -> None:
        self._names: dict[Var, str] = {}
        self._counts: Counter[str] = Counter()
        self._read: set[Var] = set()

    def function(self, function: IRFunction) -> str:
        self._read = {function.result, *summarise(function.body).reads}
        parameters = ", ".join(f"{self._atom(var)}: {_domain(domain)}" for var, domain in function.parameters.items())
        lines = [f"fn {function.name}({parameters})", *self._block(function.body, 0)]
        return "\n".join([*lines, _line((), 0, f"return {self._atom(function.result)}")])

    def let(self, let: Let) -> str:
        operands = ", ".join("last " * (arg in let.last_uses) + self._atom(arg) for arg in let.args)
        # `prove` gives a target even to an op that has no result.
        is_shown = let.op.pure or let.target in self._read
        target = f"{self._atom(let.target)} = " if let.target and is_shown else ""
        is_news = target and let.domain and let.domain != Domain(let.op.result)
        comment = f"    # {_domain(let.domain)}" if let.domain and is_news else ""
        return f"{target}{let.op.name} {operands}".rstrip() + comment

    @deep
    def _block(self, block: Block, depth: int) -> list[str]:
        lines = []
        for each in block:
            if isinstance(each, Let):
                lines.append(_line(each.site, depth, self.let(each)))
            elif isinstance(each, If):
                lines.append(_line(each.site, depth, f"if {'' if each.then else 'not '}{self._atom(each.test)}:"))
                lines += self._block(each.then or each.otherwise, depth + 1)
                if each.then and each.otherwise:
                    lines += [_line((), depth, "else:"), *self._block(each.otherwise, depth + 1)]
            elif isinstance(each, Loop):
                head = "for {} in {}:".format(*map(self._atom, each.each)) if each.each else "loop:"
                lines += [_line((), depth, head), *self._block(each.body, depth + 1)]
            else:
                lines.append(_line((), depth, each.word))
        return lines

    def _atom(self, atom: Atom) -> str:
        if not isinstance(atom, Var):
            if type(atom.value) is tuple and atom.value and isinstance(atom.value[0], Var):
                return ", ".join(map(self._atom, atom.value))
            return _constant(atom.value)
        if atom not in self._names:
            self._counts[atom.name] += 1
            count = self._counts[atom.name]
            self._names[atom] = f"%{count}" if not atom.name else atom.name if count == 1 else f"{atom.name}.{count}"
        return self._names[atom]


def _line(site: Site, depth: int, text: str) -> str:
    return f"{site[0].span.line if site else '':>4} | {'    ' * depth}{text}"


def _constant(value: object) -> str:
    match value:
        case IRFunction() | Builtin():
            return f"<{value.name}>"
        case FunctionValue():
            return f"<{value.function.name}>"
        case Static():
            return f"<static {value.index}>"
        case frozenset():
            return _kinds(value)
        case tuple((type(), *_)):
            return _kinds(frozenset(value))
        case type():
            return KIND_NAMES[value]
        case None | bool():
            return "null" if value is None else str(value).lower()
    return repr(value)


def _kinds(kinds: Kinds) -> str:
    if kinds >= ANY:
        return "raw" if kinds == RAW else "any"
    return "|".join(name for kind, name in KIND_NAMES.items() if kind in kinds) or "never"


def _domain(domain: Domain) -> str:
    if domain.known:
        return _constant(domain.known[0])
    low, high = "" if domain.low == MIN_INT else domain.low, "" if domain.high == MAX_INT else domain.high
    bounds = f" {low}..{high}" if int in domain.kinds and (low, high) != ("", "") else ""
    members = f" of {_kinds(domain.members)}" if domain.kinds & {list, dict} and domain.members != RAW else ""
    return _kinds(domain.kinds) + bounds + members
