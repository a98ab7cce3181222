"""Spares a result the walk that copies it out, in those parts that are proved to be the call's own.

A literal made just before the end is exported member by member, so only what came from outside is walked. A collection
built over time needs no walk if it is fresh. If that rests on members that are likely but not sure to be scalars, each
is tested as it goes in, and the walk is made only after a surprise.
"""

from collections import defaultdict

from rsshost.compile import ops
from rsshost.compile.domain import MAP, NULL, SCALAR, STRING, Domain
from rsshost.compile.flows import Flows, downstream, flows_of, stored
from rsshost.compile.ir import FALSE, TRUE, Block, Const, If, IRFunction, Let, Site, Var, lets, rewrite, summarise
from rsshost.compile.passes.freshness import branches, fresh_variables, is_literal, is_moved
from rsshost.runtime.stack import deep
from rsshost.runtime.values import Kinds

MAX_SEARCH = 200


def spare_exports(function: IRFunction) -> None:
    match function.body:
        case [*rest, Let(op=ops.EXPORT, args=(Var() as value,)) as export]:
            exporter = _Exporter(function, export.site)
            body = exporter.watching(exporter.exported(rest, value))
            function.body = [*body, Let(export.target, ops.MOVE, (value,), export.site)]


class _Exporter:
    def __init__(self, function: IRFunction, site: Site) -> None:
        self.site = site
        self.fresh = fresh_variables(function)
        self.likely_fresh = fresh_variables(function, _likely_operand)
        self.watched: list[Var] = []
        self.is_surprised = Var()

    @deep
    def exported(self, block: Block, var: Var) -> Block:
        """The block, changed so that `var`, which has no later use, holds an exported value at its end."""
        if var in self.fresh:
            return block
        for position in reversed(range(len(block))[-MAX_SEARCH:]):
            statement, head, tail = block[position], block[:position], block[position + 1 :]
            shape = summarise([statement])
            if var in shape.writes and isinstance(statement, If):
                then, otherwise = (self.exported(branch, var) for branch in (statement.then, statement.otherwise))
                return [*head, statement.with_branches(then, otherwise), *tail]
            if (
                var in shape.writes
                and isinstance(statement, Let)
                and (is_literal(statement) or statement.op is ops.MOVE)
            ):
                args = list(statement.args)
                for index, member in branches(statement):
                    if isinstance(member, Var) and is_moved(statement, member):
                        head = self.exported(head, member)
                    else:
                        args[index] = copy = Var()
                        head.append(Let(copy, ops.EXPORT, (member,), self.site))
                return [*head, Let(var, statement.op, tuple(args), statement.site, statement.proved), *tail]
            # An export can fail, so it may not overtake anything that fails or acts.
            if var in shape.writes | shape.reads or not all(
                let.op.pure or let.op is ops.EXPORT for let in lets([statement])
            ):
                break
        export = Let(var, ops.EXPORT, (var,), self.site)
        if var not in self.likely_fresh:
            return [*block, export]
        self.watched.append(var)
        return [*block, If(self.is_surprised, [export], [])]

    def watching(self, body: Block) -> Block:
        """The body, with a test of each likely scalar that goes into a watched collection."""
        if not self.watched:
            return body
        backwards: Flows = defaultdict(list)
        for source, targets in flows_of(lets(body)).items():
            for target in targets:
                backwards[target] += [source] if isinstance(source, Var) and source in self.likely_fresh else []
        holders = downstream(self.watched, backwards)

        def change(block: Block) -> Block:
            result: Block = []
            for each in block:
                for at, arg in enumerate(each.args) if isinstance(each, Let) and each.target in holders else ():
                    if isinstance(each, Let) and (kinds := _likely_kinds(each, at)):
                        result.append(Let(test := Var(), ops.IS_SURPRISING, (arg, Const(kinds)), each.site))
                        result.append(If(test, [Let(self.is_surprised, ops.MOVE, (TRUE,), each.site)], []))
                result.append(each)
            return result

        return [body[0], Let(self.is_surprised, ops.MOVE, (FALSE,), ()), *rewrite(body[1:], change)]


def _likely_kinds(let: Let, position: int) -> Kinds | None:
    """Of a key or a member that is stored, if they would make it a leaf and are not proved."""
    arg, kinds = let.args[position], let.operand(position).kinds
    if not isinstance(arg, Var):
        return None
    if position == 1 and let.op.replaces == "member" and let.operand(0).kinds == MAP:
        return STRING if kinds > STRING and arg.guess in (str, None) else None
    is_likely = kinds & (SCALAR - NULL) and (arg.guess is None or arg.guess in SCALAR)
    return SCALAR if position in stored(let) and is_likely and not kinds <= SCALAR else None


def _likely_operand(let: Let, position: int) -> Domain:
    return let.operand(position).only(kinds) if (kinds := _likely_kinds(let, position)) else let.operand(position)
