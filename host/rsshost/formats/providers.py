"""A provider for `chat`, made from an SDK's `create`."""

import inspect
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, ExitStack
from typing import Any

from rsshost.formats.parts import Json
from rsshost.formats.replies import CLOSED_EARLY, plain
from rsshost.formats.streams import ON_TEXT, Fold

Provider = Callable[[Mapping[str, Any]], Any]

# The options of all three APIs, and of the servers that copy them, that say what a reply must look like.
_SHAPING = (
    *("response_format", "text", "text_format", "output_format", "format", "prediction", "logit_bias"),
    *("grammar", "json_schema", "structured_outputs", "guided_json", "guided_regex", "guided_choice", "guided_grammar"),
    *("tool_choice", "function_call", "parallel_tool_calls", "stop", "stop_sequences", "modalities", "audio"),
)
_HOLDING_OPTIONS = ("extra_body", "output_config")


def to_provider(
    create: Callable[..., Any],
    more: Json,
    request: Callable[[Any], Json],
    result: Callable[[object], Json],
    fold: Fold,
    name: str,
) -> Provider:
    if not callable(create):
        raise TypeError(f"create must be the SDK's function, such as client.messages.create, not {create!r:.80}")

    def call(asked: Mapping[str, Any]) -> Any:
        try:
            reply = create(**request(asked) | (_unshaped(more) if asked.get("purpose") == "summary" else more))
            if inspect.isawaitable(reply) or isinstance(reply, AsyncIterator):
                return awaited(reply)
            return result(_read(reply, fold) if isinstance(reply, Iterator) else reply)
        except Exception as error:
            return result(error)

    async def awaited(reply: Any) -> Json:
        try:
            reply = await reply if inspect.isawaitable(reply) else reply
            return result(await _aread(reply, fold) if isinstance(reply, AsyncIterator) else reply)
        except Exception as error:
            return result(error)

    async def acall(asked: Mapping[str, Any]) -> Any:
        answer = call(asked)
        return await answer if inspect.isawaitable(answer) else answer

    # The SDKs wrap their async functions in plain ones.
    provider = acall if inspect.iscoroutinefunction(inspect.unwrap(create)) else call
    provider.provider_name = name  # type: ignore[union-attr]
    return provider


def _unshaped(options: Mapping[str, Any]) -> Json:
    kept = {name: value for name, value in options.items() if name not in _SHAPING}
    return kept | {name: _unshaped(kept[name]) for name in _HOLDING_OPTIONS if isinstance(kept.get(name), Mapping)}


def _read(events: Any, fold: Fold) -> Json:
    reply: Json = {}
    with ExitStack() as stack:
        if hasattr(events, "__exit__"):
            stack.push(events)
        for event in events:
            ON_TEXT.get()(fold(reply, plain(event)))
    return reply or {"error": CLOSED_EARLY}


async def _aread(events: Any, fold: Fold) -> Json:
    reply: Json = {}
    async with AsyncExitStack() as stack:
        if hasattr(events, "__aexit__"):
            stack.push_async_exit(events)
        async for event in events:
            ON_TEXT.get()(fold(reply, plain(event)))
    return reply or {"error": CLOSED_EARLY}
