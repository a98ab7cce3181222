"""A runner's tools: their definitions, and the functions that it has for them."""

import inspect
import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from rsshost.agent import arguments, settings
from rsshost.agent.outcome import RunnerError
from rsshost.formats.parts import Json

if TYPE_CHECKING:
    from rsshost.agent.typed import TypedFunction

Functions = Mapping[str, Callable[..., object]]


class ToolError(Exception):
    """A tool raises it to give the model an error with this text. The text of any other exception stays private."""


class Toolbox:
    def __init__(self, tools: object) -> None:
        if not isinstance(tools, list | tuple):
            raise settings.wrong("tools", "a list of functions or dicts", tools)
        self._typed: dict[str, TypedFunction] = {}
        self.definitions = [settings.mapping("each tool", self._defined(tool)) for tool in tools]
        self._schemas = dict(map(_name_and_schema, self.definitions))
        names = [_name_and_schema(each)[0] for each in self.definitions]
        if repeated := [name for name in self._typed if names.count(name) > 1]:
            raise RunnerError("invalid_setting", f"tools has two that are named {repeated[0]}")
        self.given: Functions | None = None  # What the chat under way was given.

    @property
    def functions(self) -> Functions:
        return {name: tool.function for name, tool in self._typed.items()} | dict(self.given or {})

    def is_left_to_the_embedder(self, name: str) -> bool:
        return self.given is None and name not in self._typed and (name in self._schemas or not self._typed)

    def fitted(self, call: Json) -> Json:
        """The call as everyone is to see it. Raises ValueError, which says why it does not fit."""
        name = call["name"]
        call = call | {"arguments_json": arguments.fitted(call["arguments_json"], self._schemas.get(name, {}))}
        if name in self.functions:
            self.ready(call)
        return call

    def ready(self, call: Mapping[str, Any]) -> Callable[[], object]:
        """The call's function with its arguments. Raises ValueError."""
        function, given = self.functions[name := call["name"]], json.loads(call["arguments_json"])
        if bound := _bound(function) & given.keys():
            raise ValueError(f"{min(bound)!r} is not for you to give")
        if (typed := self._typed.get(name)) and typed.function is function:
            return typed.call_with(call["arguments_json"])
        try:
            signature = inspect.signature(function, follow_wrapped=False)
        except (TypeError, ValueError):  # Many functions of C have none.
            return partial(function, **given)
        try:
            signature.bind(**given)
        except TypeError as error:
            raise ValueError(error) from None
        return partial(function, **given)

    def _defined(self, tool: Any) -> object:
        if not callable(tool):
            return tool
        from rsshost.agent.typed import TypedFunction  # Only those who use it should wait for Pydantic.

        try:
            typed = TypedFunction(tool)
        except Exception as error:
            cause = str(error).partition("\n")[0]
            raise RunnerError(
                "invalid_setting", f"tools cannot have {_named(tool)}, which needs a dict: {cause}"
            ) from None
        if not typed.definition["name"].isidentifier():
            raise RunnerError("invalid_setting", "tools cannot have a lambda, which has no name: use `def`")
        self._typed[typed.definition["name"]] = typed
        return typed.definition


def _named(tool: Any) -> str:
    """Its `repr` may show a bound secret."""
    return str(getattr(getattr(tool, "func", tool), "__name__", type(tool).__name__))


def _name_and_schema(definition: Json) -> tuple[str, Json]:
    """In our form, or in any provider's own."""
    inner = definition["function"] if isinstance(definition.get("function"), dict) else definition
    schema = inner.get("parameters") or inner.get("input_schema") or inner.get("inputSchema")
    return str(inner.get("name")), schema if isinstance(schema, dict) else {}


def _bound(function: object) -> set[str]:
    if isinstance(function, partial):
        return function.keywords.keys() | _bound(function.func)
    return _bound(function.__wrapped__) if inspect.isfunction(function) and hasattr(function, "__wrapped__") else set()
