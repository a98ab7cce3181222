"""What name resolution gathers from a file for the passes that need all of it first."""

from attrs import Factory, define

from rsshost.checker.declarations import Module
from rsshost.checker.scopes import Scope
from rsshost.syntax import tree

TypeParameters = tuple[str, ...]


@define(eq=False)
class Outline:
    """The file-wide declarations of a file, and what refers to them, all in text order."""

    module: Module
    functions: list[tree.Fn] = Factory(list)
    structs: list[tree.Struct] = Factory(list)
    uses: list[tree.Use] = Factory(list)
    types: list[tuple[tree.Type, TypeParameters]] = Factory(list)
    # The names that are no variable, each with the call whose callee it is, if any.
    free_names: list[tuple[tree.Name, tree.Call | None, Scope]] = Factory(list)
