"""What a policy can raise."""

from collections import namedtuple
from itertools import groupby

from rsshost.runtime.terminal import printable

SHOWN_FRAMES = 20

Frame = namedtuple("Frame", ["function", "span"])
Frame.__doc__ = "One active RSS call: the function's name, and the place that it had reached."


class PolicyError(Exception):
    """A fault in the policy: a ScriptError, or the CompileError of `syntax.errors`."""


class ScriptError(PolicyError):
    """The policy failed while it ran. `stack` holds the RSS calls that were active, innermost first."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.stack: list[Frame] = []

    def __str__(self) -> str:
        headline = f"error[{self.code}]: {printable(self.message)}"
        if not self.stack:
            return headline
        calls = []
        for call, run in groupby(f"  in {frame.function} at {frame.span}" for frame in self.stack):
            count = len(list(run))
            calls.append(call if count == 1 else f"{call} ({count} times)")
        if len(calls) > SHOWN_FRAMES:
            calls[SHOWN_FRAMES // 2 : -SHOWN_FRAMES // 2] = ["  ..."]
        span = self.stack[0].span
        return "\n".join([f"{span}: {headline}", span.excerpt(), *calls])


class LimitError(ScriptError):
    """The policy passed one of its limits."""
