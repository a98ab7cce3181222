"""Says why the parser refused a token, in terms of what the author seems to have meant."""

from rsshost.syntax.mistakes import habits, operators, punctuation, strays
from rsshost.syntax.mistakes.habits import may_declare
from rsshost.syntax.mistakes.place import Mistake, Place

__all__ = ["VAGUE", "explain", "may_declare"]

# Right after another error, these are more likely its echo than a mistake of their own.
VAGUE = ("unexpected-token", "missing-semicolon", "missing-comma", "unclosed-bracket", "missing-else")

# The more telling signs come first.
_RECOGNISERS = (
    strays.stray_text,
    habits.statement_word,
    habits.later_form,
    operators.operator_word,
    operators.doubled_mark,
    operators.foreign_operator,
    habits.literal_form,
    habits.declaration_form,
    habits.control_form,
    punctuation.reserved_word,
    punctuation.separator,
    habits.expression_form,
    punctuation.bracket,
)


def explain(place: Place) -> Mistake:
    return next(filter(None, (recognise(place) for recognise in _RECOGNISERS)), None) or punctuation.unexpected(place)
