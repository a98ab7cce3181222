"""Whether a rule that nothing refutes says anything."""

from collections.abc import Callable, Mapping
from difflib import get_close_matches
from functools import partial

from rsshost.checker.declarations import Function, Variable
from rsshost.checker.forms import literal_key
from rsshost.compile.lower.program import Lowered
from rsshost.runtime.errors import ScriptError
from rsshost.solve.budget import Budget
from rsshost.solve.search.marking import Marks, mark_of
from rsshost.solve.search.searching import Search
from rsshost.solve.subject import Input, Subject
from rsshost.solve.symbolic.refining import Answer
from rsshost.solve.symbolic.scene import Scene
from rsshost.solve.symbolic.solver import Solver
from rsshost.solve.symbolic.terms import FALSE, Term, and_, not_, or_
from rsshost.syntax import tree

# How far a rule gets on one context.
FAILS, RUNS_ON, ENDS, CONCLUDES = range(4)


class Vacuity:
    def __init__(
        self,
        policy: Subject,
        lowered: Lowered,
        rules: Subject,
        stated: Mapping[str, tree.Fn],
        search: Search,
        solver: Solver,
    ) -> None:
        self._stated = stated
        self._policy, self._rules, self._search, self._solver = policy, rules, search, solver
        self._conclusions = {name: _conclusion_of(rules, stated[name]) for name in rules.entries}
        self._probed = [*dict.fromkeys(self._conclusions.values())]
        self._lowered, self._marks = (lowered, rules.lowered(self._probed)), Marks()
        self._build = self._marks.build(rules, self._probed)

    def judged(self, name: str, answer: Answer, budget: Budget) -> Answer:
        """The answer as it is, if the rule comes to its conclusion on some context that the answer covers."""
        if wrong := _misspelling(self._policy, self._rules, self._stated[name]):
            return Answer("vacuous", detail=wrong)
        if CONCLUDES not in (stages := self._stages(name, budget)):
            self._search.run(budget.part(0.4))
            stages = self._stages(name, budget)
        if CONCLUDES in stages and not answer.held:
            return answer
        span = self._conclusions[name].span
        conclusion = f"`{' '.join(span.text.split())}` on line {span.line}"
        reasons = {
            FAILS: "the policy gives no decision",
            RUNS_ON: "the rule does not end",
            ENDS: f"its premise is not met, so it does not get to {conclusion}",
        }
        reason = reasons[min(max(stages, default=FAILS), ENDS)]
        for bounds in answer.held or [None]:
            confirm = lambda given: self._stage(name, given, budget) == CONCLUDES  # noqa: E731
            found = self._solver.ask(bounds, partial(self._concludes, name), confirm, budget.part(0.5))
            if found.verdict == "unknown" and not bounds:  # Loops that are run give better examples than summaries.
                small = self._solver.within_bounds(partial(self._concludes, name), confirm, budget.part(0.9))
                found = small if small.verdict == "refuted" else found
            if found.verdict == "refuted" or (found.verdict == "unknown" and CONCLUDES in stages):
                return answer
            if found.verdict == "unknown":
                if ENDS not in stages and answer.verdict != "unknown":
                    return Answer("vacuous", detail=f"on every context that was tried, {reason}")
                if answer.verdict == "proved":
                    return answer._replace(detail=f"but no example was found in which it gets to {conclusion}")
                return answer
        if answer.held and self._stated[name] not in self._rules.entries.values():  # It may take a longer session.
            return Answer("unknown", detail=f"in sessions of up to {answer.held[-1].items} steps, {reason}")
        return Answer("vacuous", detail=f"for {answer.detail if answer.held else 'every context'}, {reason}")

    def _stages(self, name: str, budget: Budget) -> set[int]:
        """How far the inputs that the search has kept get."""
        inputs, stages = {id(given): given for _, given in self._search.found.values()}, set[int]()
        for given in inputs.values():
            if budget and CONCLUDES not in stages:
                stages.add(self._stage(name, given, budget))
        return stages

    def _stage(self, name: str, given: Input, budget: Budget) -> int:
        if isinstance(decision := self._search.outcome(given, budget), ScriptError):
            return FAILS
        judgement = self._build.call(name, given["context"], decision)
        marks, _ = self._marks.take(is_failing=False)
        probe = self._probed.index(self._conclusions[name])
        is_reached = any(mark_of(probe, truth) in marks for truth in (True, False, None))
        return RUNS_ON if isinstance(judgement, ScriptError) else CONCLUDES if is_reached else ENDS

    def _concludes(self, name: str, scene: Scene) -> Term:
        if not (decided := scene.run(self._lowered[0])).result:
            return FALSE
        effects = scene.run(self._lowered[1], name, decided.result).effects
        probe = self._probed.index(self._conclusions[name])
        return and_(not_(decided.effects.failed), or_(*(effects.reaches(probe, truth) for truth in (True, False))))


def _conclusion_of(rules: Subject, rule: tree.Fn) -> tree.Expr:
    """What comes before it, and can make the rule true, is the rule's premise."""
    program, body = rules.program, rule.body
    assert body and body.value
    lets = {
        program.variables[node.binding]: node for node in rules.nodes if type(node) is tree.Let and not node.mutable
    }
    node = tree.bare(body.value)
    wanted, seen = True, set()
    while node not in seen:
        seen.add(node)
        match node:
            case tree.Unary(operator="!"):
                node, wanted = node.operand, not wanted
            case tree.Binary(operator="||" | "&&") if (node.operator == "||") == wanted:
                return _deciding(_operands(node), *(_mentions(rules, rule, [each]) for each in rule.parameters[-2:]))
            case tree.Map():  # A rule that remembers.
                node = next((entry.value for entry in node.entries if literal_key(entry.key) == "holds"), node)
            case tree.IfExpr() | tree.Match():
                ends = [end for end in _ends(node) if end and not (type(end) is tree.Literal and end.value is wanted)]
                if len(ends) == 1 and ends[0] and type(ends[0]) is not tree.Literal:
                    return tree.bare(ends[0])
            case tree.Name() if isinstance(variable := program.meanings[node], Variable) and variable in lets:
                node = lets[variable].value
            case tree.Call() if isinstance(called := program.meanings[node.callee], Function):
                if isinstance(helper := called.node, tree.Fn) and helper.span.source is body.span.source:
                    node = (helper.body and helper.body.value) or node
        node = tree.bare(node)
    return tree.bare(body.value)


def _ends(choice: tree.IfExpr | tree.Match) -> list[tree.Expr | None]:
    if isinstance(choice, tree.Match):
        return [arm.value for arm in choice.arms]
    return [*(branch.body.value for branch in choice.branches), choice.otherwise.value]


def _operands(chain: tree.Binary) -> list[tree.Expr]:
    found, left = [chain.right], chain.left
    while type(left) is tree.Binary and left.operator == chain.operator:
        found.append(left.right)
        left = left.left
    return [*map(tree.bare, [left, *reversed(found)])]


def _deciding(operands: list[tree.Expr], *sides: Callable[[tree.Node], bool]) -> tree.Expr:
    """Once a rule has related the context to the decision it says something, and later operands only weaken it."""
    firsts = [next((at for at, each in enumerate(operands) if mentions(each)), 0) for mentions in sides]
    return operands[max(1, *firsts)]


def _mentions(rules: Subject, rule: tree.Fn, parameters: list[tree.Binding]) -> Callable[[tree.Node], bool]:
    """Whether a part of the rule uses one of them, or a variable that was made from one."""
    about = {rules.program.variables[each] for each in parameters}

    def mentions(part: tree.Node) -> bool:
        return any(type(each) is tree.Name and rules.program.meanings.get(each) in about for each in tree.walk(part))

    for node in tree.walk(rule):
        if type(node) is tree.Let and mentions(node.value):
            about.add(rules.program.variables[node.binding])
    return mentions


def _misspelling(policy: Subject, rules: Subject, rule: tree.Fn) -> str:
    """Says so if the rule tests the decision for a word that the policy lacks, and nearly has.

    A rule about sessions is a part of the program that runs the hook, and the words of its context are fixed too.
    """
    is_of_sessions = rule not in rules.entries.values()
    nodes = (
        [node for node in rules.nodes if node.span.source not in (rule.span.source, rules.program.modules[-1].source)]
        if is_of_sessions
        else policy.nodes
    )
    words = _words(nodes) | {field.name.text for node in nodes if type(node) is tree.Struct for field in node.fields}
    is_of_the_decision = _mentions(rules, rule, rule.parameters[-1 - is_of_sessions :])
    for node in tree.walk(rule):
        is_test = isinstance(node, tree.Index | tree.Call | tree.Method) or (
            type(node) is tree.Binary and node.operator in ("==", "!=")
        )
        for word in sorted(_words(tree.children(node)) - words) if is_test and is_of_the_decision(node) else ():
            for near in get_close_matches(word, words, 1, 0.85 if is_of_sessions else 0.75):
                return f'the policy has no "{word}", but has "{near}"'
    return ""


def _words(nodes: list[tree.Node]) -> set[str]:
    return {
        node.value
        for node in nodes
        if type(node) is tree.Literal and type(node.value) is str and node.value.replace(".", "_").isidentifier()
    }
