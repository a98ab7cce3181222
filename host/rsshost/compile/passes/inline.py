"""Replaces calls by the bodies of their functions. Each statement keeps its site, with the call's added to it."""

from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import Any

from rsshost.compile import ops
from rsshost.compile.flows import downstream, flows_of, reusable, sources
from rsshost.compile.ir import (
    Atom,
    Block,
    If,
    IRFunction,
    Let,
    Loop,
    Var,
    constant,
    lets,
    lets_in_loops,
    summarise,
)
from rsshost.compile.metering import callees_first, references
from rsshost.runtime.stack import deep
from rsshost.syntax.limits import MAX_LOOPS

SMALL_SIZE = 60
# A function that is called once moves to its caller; one that updates an argument would copy it on every call.
LARGE_SIZE = 600
MAX_CALLER_SIZE = 3000
# Past this many statements, a program takes about a second to compile.
LARGE_PROGRAM_SIZE = 4000
# A safe distance from CPython's limit on the depth of code.
MAX_BLOCK_DEPTH = 100


def inline(caller: IRFunction, ready: Mapping[IRFunction, int], calls: Counter[IRFunction], is_cold: bool) -> bool:
    """Says whether it inlined anything. `ready` has the size up to which each function always pays.

    `calls` counts the places that call each one. A caller that `is_cold` gets only those that it calls in a loop.
    """

    @cache
    def calls_any(function: IRFunction) -> bool:
        return any(let.op is ops.CALL and constant(let.args[0]) in ready for let in lets(function.body))

    if not calls_any(caller):
        return False
    size = original_size = summarise(caller.body).size
    shape_of, pays = cache(lambda callee: summarise(callee.body)), cache(_pays)

    @deep
    def expanded(block: Block, nesting: int, loops: int) -> Block:
        nonlocal size
        result: Block = []
        for each in block:
            if isinstance(each, If):
                each = each.with_branches(
                    expanded(each.then, nesting + 1, loops), expanded(each.otherwise, nesting + 1, loops)
                )
            elif isinstance(each, Loop):
                each = Loop(expanded(each.body, nesting + 1, loops + 1))
            elif isinstance(each, Let) and each.op is ops.CALL and (callee := constant(each.args[0])) in ready:
                shape = shape_of(callee)
                fits = (
                    (loops > 0 or not is_cold)
                    and size < MAX_CALLER_SIZE
                    and nesting + shape.nesting < MAX_BLOCK_DEPTH
                    and loops + shape.loops <= MAX_LOOPS
                )
                if fits and pays(callee, shape.size, ready[callee], calls[callee], loops > 0 or not caller.is_root):
                    size += shape.size + 1
                    body = _body_for(each, callee, shape.writes)
                    # A call that did not pay there may pay here.
                    result += body if callee is caller or not calls_any(callee) else expanded(body, nesting, loops)
                    continue
            result.append(each)
        return result

    body = expanded(caller.body, 0, 0)
    if size > original_size:
        caller.body = body
    return size > original_size


def count_calls(functions: list[IRFunction]) -> Counter[IRFunction]:
    """The places that will call each function, once the small ones are inlined. `functions` has callees first."""
    calls: Counter[IRFunction] = Counter()
    for caller in reversed(functions):
        copies = max(calls[caller], 1) if summarise(caller.body).size <= SMALL_SIZE else 1
        for callee, let in references(caller):
            calls[callee] += copies * (let.op is ops.CALL)
    return calls


def cold_functions(functions: list[IRFunction]) -> set[IRFunction]:
    """Those of a large program that no loop, recursion or function value leads to. `functions` has callees first.

    Each runs only a few times in a call, so inlining into it would cost far more time to compile than it saves.
    """
    if sum(summarise(function.body).size for function in functions) <= LARGE_PROGRAM_SIZE:
        return set()
    repeated, earlier = [], set()
    for function in functions:
        looped = {id(let) for let in lets_in_loops(function.body)}
        for callee, let in references(function):
            if id(let) in looped or let.op is not ops.CALL or callee not in earlier:
                repeated.append(callee)
        earlier.add(function)
    return set(functions) - set(callees_first(list(dict.fromkeys(repeated))))


def _pays(callee: IRFunction, size: int, allowance: int, calls: int, is_repeated: bool) -> bool:
    if size <= allowance or (calls == 1 and not is_repeated):
        return True
    return is_repeated and size <= (MAX_CALLER_SIZE if calls == 1 else LARGE_SIZE) and _updates_an_argument(callee)


def _updates_an_argument(function: IRFunction) -> bool:
    """Whether it returns a changed copy of an argument, or of a part of one."""
    statements = lets(function.body)
    parts = downstream(function.parameters, flows_of(let for let in statements if sources(let)))
    copies = [
        let.target
        for let in statements
        if let.target and not parts.isdisjoint(let.args[:1] if let.op.in_place or reusable(let) else ())
    ]
    return function.result in downstream(copies, flows_of(statements))


def _body_for(call: Let, callee: IRFunction, written: set[Var]) -> Block:
    renamed: dict[Atom | None, Any] = {None: None}

    def rename(atom: Atom | None) -> Any:
        if atom not in renamed:
            renamed[atom] = Var(atom.guess, atom.name) if isinstance(atom, Var) else atom
        return renamed[atom]

    @deep
    def copy(block: Block) -> Block:
        copied: Block = []
        for each in block:
            if isinstance(each, Let):
                args = tuple([rename(arg) for arg in each.args])
                each = Let(rename(each.target), each.op, args, each.site + call.site, each.proved, each.domain)
            elif isinstance(each, If):
                each = If(rename(each.test), copy(each.then), copy(each.otherwise), each.site and each.site + call.site)
            elif isinstance(each, Loop):
                each = Loop(copy(each.body))
            copied.append(each)
        return copied

    body: Block = []
    for parameter, argument in zip(callee.parameters, call.args[1:], strict=True):
        if parameter in written:
            body.append(Let(rename(parameter), ops.MOVE, (argument,), call.site))
        else:
            renamed[parameter] = argument
    if call.target in call.args:
        return [*body, *copy(callee.body), Let(call.target, ops.MOVE, (rename(callee.result),), call.site)]
    renamed[callee.result] = call.target
    return body + copy(callee.body)
