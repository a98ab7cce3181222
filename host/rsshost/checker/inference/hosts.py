"""Checks a call of a host function against its Python annotations.

Nothing enforces those, and scripts were sound without them. So they only add knowledge: a dynamic argument passes, and
the result may still be used wherever a value of unknown type may.
"""

from typing import TYPE_CHECKING

from rsshost.checker import shapes
from rsshost.checker.facts import ANYTHING, NUMERIC, SHAPELESS, Fact, of_loose_type
from rsshost.checker.inference.checks import check_argument_count
from rsshost.checker.inference.state import Walk
from rsshost.checker.shapes import PLAIN, UNKNOWN, Shape
from rsshost.runtime.signatures import Signature
from rsshost.syntax import tree

if TYPE_CHECKING:
    from rsshost.runtime.signatures import Alternatives


def call_host(walk: Walk, node: tree.Call, signature: Signature, arguments: list[Fact]) -> Fact:
    parameters = signature.parameters
    if parameters is not None and check_argument_count(walk, node, signature.required, len(parameters)):
        for (name, alternatives), argument, fact in zip(parameters, node.arguments, arguments, strict=False):
            kinds = [kind for kind, _ in alternatives]
            if not _may_be(fact, kinds):
                message = f"`{name}` of `{node.callee.text}` must be {' or '.join(f'`{kind}`' for kind in kinds)}"
                walk.error("type-mismatch", f"{message}, but this is {fact.described()}", argument)
    if signature.result == [("any", [])]:
        return ANYTHING
    shape = _shape(signature.result)
    return SHAPELESS if shape is UNKNOWN else of_loose_type(shape, declared=False)._replace(imprecise=True)


def _may_be(fact: Fact, kinds: list[str]) -> bool:
    """In Python an int passes for a float."""
    if not kinds or "any" in kinds or fact.kind in ("unknown", "faulty", *kinds):
        return True
    return (fact.kind in NUMERIC and "float" in kinds) or (fact.kind == "number" and "int" in kinds)


def _shape(alternatives: "Alternatives") -> Shape:
    kinds = {kind for kind, _ in alternatives}
    if "null" in kinds and len(kinds) > 1:
        inner = _shape([one for one in alternatives if one[0] != "null"])
        return inner if inner is UNKNOWN else shapes.optional(inner)
    if len(alternatives) != 1:
        return PLAIN["number"] if kinds == {"int", "float"} else UNKNOWN
    [(kind, members)] = alternatives
    if kind in ("array", "map"):
        return (shapes.array_of if kind == "array" else shapes.map_of)(_shape(members))
    return PLAIN[kind]
