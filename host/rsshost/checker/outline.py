"""What name resolution gathers from a file for the passes that need all of it first."""

from attrs import Factory, define

from rsshost.checker.declarations import Module, declaration_of
from rsshost.checker.program import Program
from rsshost.checker.scopes import Scope
from rsshost.runtime.walks import reached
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
    lets: list[tree.Let] = Factory(list)
    # The targets of assignments.
    written: list[tree.Name] = Factory(list)
    # The names that are no variable, each with the call whose callee it is, if any.
    free_names: list[tuple[tree.Name, tree.Call | None, Scope]] = Factory(list)

    def names_by_function(self) -> dict[tree.Fn | None, list[tree.Name]]:
        """The free names in each `fn` and its closures, and under None, those of the top level."""
        found: dict[tree.Fn | None, list[tree.Name]] = {}
        for name, _, scope in self.free_names:
            found.setdefault(scope.owner, []).append(name)
        return found


def reached_from(outlines: list[Outline], program: Program, roots: list[tree.Fn]) -> set[tree.Fn]:
    """The roots, and the functions that they and the top levels name, directly or through others in these files."""
    files = [outline.names_by_function() for outline in outlines]
    names = {node: found for file in files for node, found in file.items()}

    def named_by(function: tree.Fn | None) -> list[tree.Fn]:
        listed = names.get(function, ()) if function else [name for file in files for name in file.get(None, ())]
        return [node for name in listed if (node := declaration_of(program.meanings.get(name)))]

    return {*reached([*roots, *named_by(None)], named_by)}
