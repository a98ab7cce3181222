"""Hooks that record how each condition, named test and `match` came out."""

from typing import Any

from rsshost.syntax import tree
from rsshost.tools.explain.probes import Probes
from rsshost.tools.explain.reasons import is_test, operands, reasons
from rsshost.tools.explain.record import Choice, Frame
from rsshost.tools.style import brief, one_line


def track_choices(probes: Probes, node: tree.Node) -> None:
    match node:
        case tree.Branch(condition=test):
            _track_choice(probes, test, "if ")
        case tree.While(condition=test):
            _track_choice(probes, test, "while ")
        case tree.Let(binding=tree.Binding(name=name), value=test) | tree.Assign(target=name, value=test) if is_test(
            test
        ):
            _track_choice(probes, test, f"{name.text} = ")
        case tree.Block(value=tree.Expr() as test) | tree.Arm(value=test) if is_test(test):
            _track_choice(probes, test, "")
        case tree.Match(subject=subject, arms=arms):
            for arm in arms:
                _track_choice(probes, subject, "match ", arm)


def _track_choice(probes: Probes, expr: tree.Expr, prefix: str, arm: tree.Arm | None = None) -> None:
    for operand in operands(expr):
        probes.on(operand)
    pattern = arm and one_line(arm.pattern.span, 30)
    is_evident = arm is not None and isinstance(arm.pattern, tree.LiteralPattern)

    def record(frame: Frame, value: Any) -> None:
        if frame.reader_call:
            return
        choice = frame.visit.parts.get(expr)
        if not isinstance(choice, Choice):
            choice = frame.visit.parts[expr] = Choice(expr, prefix + one_line(expr.span))
        outcome = pattern or ("yes" if value is True else "no" if value is False else "not a bool")
        choice.counts[outcome] = choice.counts.get(outcome, 0) + 1
        if outcome not in choice.reasons:
            if arm:
                choice.reasons[outcome] = "" if is_evident else brief(frame.values.get(tree.bare(expr)), 40)
            else:
                choice.reasons[outcome] = reasons(probes.program, probes.readers, expr, frame.values)

    probes.on(arm or expr, record)
