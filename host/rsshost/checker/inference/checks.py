"""What each place requires of a value: a typed variable, a parameter, an operator, a builtin, a key."""

from rsshost.checker import shapes
from rsshost.checker.declarations import HostFunction
from rsshost.checker.facts import NUMERIC, Fact
from rsshost.checker.forms import uncopied, variable_of
from rsshost.checker.inference.fitting import kind_fits, misfit
from rsshost.checker.inference.help import annotate_help, mismatch_help, unwrap_help
from rsshost.checker.inference.state import Walk
from rsshost.checker.reporting import count
from rsshost.checker.shapes import PLAIN, Kind, Shape
from rsshost.syntax import tree
from rsshost.syntax.fixes import Help, quote

SEQUENCES = ("string", "bytes", "array")
EQUALITY = ("==", "!=")


def check_stored(walk: Walk, value: Fact, wanted: Shape, node: tree.Expr, what: str) -> None:
    """Checks a value for an annotated variable, or a declared result."""
    if value.kind == "null" and wanted.form == "optional":
        return
    if value.kind == wanted.kind in ("map", "array") and _is_from_host(walk, node):
        return  # No Python type names a struct of the script's.
    fits = value.kind == "unknown" or value.imprecise or kind_fits(wanted.kind, value.kind)
    _check_fit(walk, value, wanted, node, what, kind_is_right=fits)


def _is_from_host(walk: Walk, node: tree.Expr) -> bool:
    callee = walk.program.meanings.get(call.callee) if isinstance(call := uncopied(node), tree.Call) else None
    return isinstance(callee, HostFunction) and callee.signature is not None


def check_argument(walk: Walk, value: Fact, wanted: Shape, node: tree.Expr, what: str) -> None:
    """Checks an argument for an annotated parameter, or a closure's result."""
    fits = value.shape is not None or wanted is shapes.UNKNOWN
    fits = fits or (value.kind != "unknown" and kind_fits(wanted.kind, value.kind))
    _check_fit(walk, value, wanted, node, what, kind_is_right=fits or (value.kind, wanted.form) == ("null", "optional"))


def _check_fit(walk: Walk, value: Fact, wanted: Shape, node: tree.Expr, what: str, *, kind_is_right: bool) -> None:
    if not walk.mode.reports or value.kind == "faulty" or wanted.kind == "faulty":
        return
    if value.optional and wanted.form != "optional" and wanted is not shapes.UNKNOWN:
        walk.error("optional-use", f"{what} must be `{wanted}`, but this may be null", node, unwrap_help(node))
        return
    detail = misfit(wanted, value.shape) if value.shape else None
    if kind_is_right and detail is None:
        return
    message = f"{what} must be `{wanted}`, but " + (detail or f"this is {value.described()}")
    walk.error("type-mismatch", message, node, None if detail else mismatch_help(value, wanted, node))


def check_operand(walk: Walk, fact: Fact, node: tree.Expr, operator: str) -> Fact:
    if not fact.optional:
        return fact
    use = "can only be compared with `null`" if operator in EQUALITY else f"cannot be used with `{operator}`"
    return walk.error("optional-use", f"this may be null, so it {use}", node, unwrap_help(node))


def accepts(walk: Walk, fact: Fact, node: tree.Expr, kinds: tuple[str, ...], what: str) -> bool:
    """Checks the kind of a value that is given to a builtin, or to syntax that stands for one."""
    if fact.optional and not isinstance(tree.bare(node), tree.Call):
        if not walk.mode.lenient:
            walk.error("optional-use", f"this may be null, but {what} {_either(kinds)}", node, unwrap_help(node))
        return walk.mode.lenient
    if fact.kind in kinds or (walk.mode.lenient and (fact.kind == "unknown" or fact.imprecise)):
        return True
    if fact.kind == "unknown":
        message = f"`{quote(node.span)}` has no known type, but {what} {_either(kinds)}"
        walk.error("dynamic-value", message, node, annotate_help(node, kinds[-1]))
    elif fact.kind != "faulty":
        walk.error("type-mismatch", f"this is {fact.described()}, but {what} {_either(kinds)}", node)
    return False


def accepts_key(walk: Walk, subject: Fact, key: Fact, node: tree.Expr) -> bool:
    if subject.kind not in SEQUENCES:
        return True
    if isinstance(node, tree.Literal) and isinstance(node.value, str) and node.span.text == node.value:
        help: Help = "write `.length`" if node.value in ("len", "size", "count") else None
        help = help or walk.suggest(node.value, ["length", "keys"], node)
        walk.error("unknown-field", f"{Fact(subject.kind).described()} has no field `{node.value}`", node, help)
        return False
    return accepts(walk, key, node, ("int",), f"an index into {Fact(subject.kind).described()} must be")


def _either(kinds: tuple[str, ...]) -> str:
    shown: list[Kind] = ["number"] if kinds == NUMERIC else [PLAIN[kind].kind for kind in kinds]
    *first, last = (Fact(kind).described() for kind in shown)
    return f"{', '.join(first)} or {last}" if first else last


def report_not_optional(walk: Walk, node: tree.Expr, what: str) -> Fact:
    inner, help = tree.bare(node), None
    if isinstance(inner, tree.Index):
        help = "a plain read fails where the member is absent; `?.` gives an optional"
    return walk.error("not-optional", f"{what} needs an optional, and this is none", node, help)


def check_argument_count(walk: Walk, node: tree.Call, least: int, most: int) -> bool:
    if least <= len(node.arguments) <= most:
        return True
    if variable_of(walk.program, node.callee):
        return False  # A call through a variable is counted when it runs.
    wanted = (
        count(most, "argument") if least == most else f"{least} {'or' if most == least + 1 else 'to'} {most} arguments"
    )
    walk.error("argument-count", f"`{node.callee.text}` takes {wanted}, not {len(node.arguments)}", node)
    return False
