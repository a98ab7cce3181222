"""The runner: it asks the policies what to do, stores what they decide, and leaves every call to the embedder."""

from rsshost.agent.outcome import AnyOutcome, Outcome, RunnerError
from rsshost.agent.runner import Runner
from rsshost.agent.tools import ToolError

__all__ = ["AnyOutcome", "Outcome", "Runner", "RunnerError", "ToolError"]
