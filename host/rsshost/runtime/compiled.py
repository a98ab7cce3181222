"""A compiled program: all that is needed to run it without the compiler."""

from collections import namedtuple

Compiled = namedtuple(
    "Compiled",
    [
        "code",  # a list; run in turn, its members define the functions
        "top_level",  # the name of the function that runs the top level
        "entries",  # for each `pub fn` of the root: the name of its Python function, and its count of parameters
        "context",  # the table of the types in the context of `run`, if they say anything of its members
        "builtins",  # for each name by which the code calls a builtin, that builtin's own
        "statics",  # how many the code uses
        "sites",  # for each line of the code, from 1: (function, source index, start, end) of each RSS frame
        "lookups",  # for each line that leaves a missing key to Python's KeyError, the variable that holds the map
        "sources",  # (path, text), the root last
        "files",  # each path that was tried, with its bytes or None
        "real_paths",  # where those paths led, through symbolic links
    ],
)
