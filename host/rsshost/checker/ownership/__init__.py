"""Follows each variable along every path: whether it is set, moved or aliased, and which reads take a member.

The two traps that depend on paths are found on the way: a member that is missed after a take, and a variable that is
read after an inner block overwrote it.

A `Tracker` goes over one body. It is built in layers, each a subclass of the one before: `tracker` (state, uses and
paths), `expressions`, `statements`.
"""
