"""Checking a call's arguments against its tool's JSON Schema."""

import json
import logging
from functools import cache, lru_cache
from typing import Any

from rsshost.agent.json_text import decode
from rsshost.formats.parts import Json
from rsshost.runtime.strict_json import RepeatedKeyError, decoder, finite_float

_log = logging.getLogger("rsshost")
_ANY_OBJECT = {"type": "object", "properties": {}, "required": []}.items()


class _Whole(float):
    """A number such as 5.0, which notes whether the schema has taken it for an integer."""

    is_integer_there = False


_decode = decoder(parse_float=lambda text: _Whole(text) if float(text).is_integer() else finite_float(text))


def fitted(text: str, schema: Json) -> str:
    """The arguments, with 5 for each 5.0 that stands for an integer. Raises ValueError if they do not fit."""
    try:
        arguments = decode(text, _decode)
    except RepeatedKeyError as error:
        raise ValueError(f"the key {error.key!r} is there twice") from None
    if schema.items() <= _ANY_OBJECT:
        return text
    from jsonschema.exceptions import best_match

    try:
        fault = best_match(_validator(json.dumps(schema)).iter_errors(arguments))
    except Exception:  # jsonschema raises many kinds on a broken schema, and none may let the call through.
        _log.exception("a tool's `parameters` cannot be used as a JSON Schema")
        raise ValueError("the tool's own schema is broken") from None
    if fault:
        raise ValueError(f"{fault.json_path}: {fault.message[-300:]}")
    ints = json.dumps(_with_ints(arguments), ensure_ascii=False)
    return text if ints == json.dumps(arguments, ensure_ascii=False) else ints


def _with_ints(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_ints(member) for key, member in value.items()}
    if isinstance(value, list):
        return [*map(_with_ints, value)]
    return int(value) if isinstance(value, _Whole) and value.is_integer_there else value


@lru_cache(maxsize=1024)
def _validator(schema_json: str) -> Any:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    schema = json.loads(schema_json)
    draft = validators.validator_for(schema, Draft202012Validator)
    schema.pop("$schema", None)  # Or a reference to the root would lead to the draft's own class.
    return _noting_integers(draft)(schema, registry=Registry())  # An empty registry fetches nothing.


@cache
def _noting_integers(draft: Any) -> Any:
    from jsonschema import validators

    def is_integer(_: object, value: object) -> bool:
        if isinstance(value, _Whole):
            value.is_integer_there = True
        return type(value) in (int, _Whole)

    return validators.extend(draft, type_checker=draft.TYPE_CHECKER.redefine("integer", is_integer))  # type: ignore[no-untyped-call]
