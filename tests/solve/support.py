"""Holds the symbolic models to the compiled policy, by fixing the unknown context to a real one."""

import json

from rsshost.checker.branches import branches_of
from rsshost.runtime.errors import LimitError, ScriptError
from rsshost.solve.budget import Budget
from rsshost.solve.conforming import conformed
from rsshost.solve.search.findings import failures
from rsshost.solve.search.marking import FAILING, mark_of
from rsshost.solve.search.searching import Search
from rsshost.solve.symbolic import equality
from rsshost.solve.symbolic.concrete import lift
from rsshost.solve.symbolic.inquiry import Inquiry
from rsshost.solve.symbolic.smt import Detail, Problem
from rsshost.solve.symbolic.solver import Solver
from rsshost.solve.symbolic.terms import and_, not_
from rsshost.solve.symbolic.values import UnsupportedError


def given(context):
    return {"context": context, "functions": {}}


def ends_as(run, outcome):
    if isinstance(outcome, ScriptError):
        return run.effects.fails_with(outcome.code)
    return and_(not_(run.effects.failed), equality.equal(run.result, lift(outcome), nan=True))


def is_possible(solver, context, happens, detail=Detail.STRINGS):
    """On this context, with invariants and the insides of calls. None if it cannot tell."""
    scene = solver.scene(None, budget := Budget.of(4))
    try:
        formula = and_(equality.equal(scene.context, lift(context), nan=True), happens(scene))
    except UnsupportedError:
        return None
    inquiry = Inquiry(scene.machine, scene.learnt, budget)
    try:
        for _ in range(2):
            inquiry.grow(terms := inquiry.facts([formula], detail)[1])
            inquiry.opened.update(inquiry.closed(terms, "Bool"))
        return Problem(*inquiry.facts([formula], detail), detail, budget).check(formula, share=0.2)
    except UnsupportedError:
        return None


def contradictions(subject, contexts, detail=Detail.LEAST):
    """The contexts on which the policy ends in a way, or takes a branch, that the solver holds to be impossible."""
    branches = [branch for node in subject.nodes for branch in branches_of(node)]
    nodes = [*dict.fromkeys(branch.node for branch in branches)]
    search, lowered = Search([subject], failures, Budget.of(60), nodes), subject.lowered(nodes)
    solver = Solver(subject.context_shape, subject.hosts)
    for context in (conformed(each, subject.context_shape) for each in json.loads(json.dumps(contexts))):
        outcome, marks = subject.real.outcome(given(context)), search.features(given(context), Budget.of(60))
        if isinstance(outcome, LimitError) or "<fn " in repr(outcome) or "<closure>" in repr(outcome):
            continue
        ways = [(nodes.index(branch.node), branch.outcome) for branch in branches]
        taken = [way for way in ways if not marks.isdisjoint({mark_of(*way), mark_of(*way) + FAILING})]

        def happens(scene, outcome=outcome):
            return ends_as(scene.run(lowered), outcome)

        def is_taken(way):
            return lambda scene: scene.run(lowered).effects.reaches(*way)

        # A summarised loop stands for one pass at a time, so each branch is asked about alone.
        for question in [happens, *map(is_taken, taken[:: 1 + len(taken) // 3])]:
            if is_possible(solver, context, question, detail) is False:
                yield context
