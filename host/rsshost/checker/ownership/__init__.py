"""Follows each variable along every path: whether it is set, moved or aliased, and which reads take a member.

The two traps that depend on paths are found on the way: a member that is missed after a take, and a variable that is
read after an inner block overwrote it.

As in `inference`, each class of node has a rule, a plain function such as `on_let(tracker, node)`. The rules are in
`expressions`, `statements` and `loops`, and `bodies.check_ownership` is the entry.
"""
