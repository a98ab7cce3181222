"""The error for a source that is not valid. It is apart from `diagnostics`, so that catching it loads no attrs."""

from collections.abc import Sequence

from rsshost.runtime.errors import PolicyError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from rsshost.syntax.diagnostics import Diagnostic


class CompileError(PolicyError):
    """The policy breaks a rule of the language, so none of it has run."""

    def __init__(self, diagnostics: "Sequence[Diagnostic]") -> None:
        super().__init__(diagnostics)
        self.diagnostics = list(diagnostics)

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))
