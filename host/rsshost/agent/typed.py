"""A tool that is a typed function: Pydantic makes its definition, and gives its arguments their types."""

import inspect
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, get_type_hints

import attrs
from pydantic import TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema

from rsshost.formats.parts import Json


class _WithoutTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class TypedFunction:
    """Raises an exception if the function has no name, or a parameter that JSON cannot give."""

    def __init__(self, function: Callable[..., object]) -> None:
        self.function, self._signature = function, inspect.signature(function)
        inner = function.func if isinstance(function, partial) else function
        bound = function.keywords if isinstance(function, partial) else {}
        hints = get_type_hints(inner, include_extras=True)
        parameters = tuple(
            each.replace(kind=max(each.kind, each.KEYWORD_ONLY), annotation=hints.get(each.name, Any))
            for each in self._signature.parameters.values()
            if each.name not in bound and each.kind != each.VAR_POSITIONAL
        )
        key = getattr(inner, "__func__", inner), *(each.name for each in parameters)
        self._adapter, schema = _adapted(_Parameters(key, parameters))
        self.definition: Json = {"name": getattr(function, "__name__", None) or inner.__name__}
        self.definition |= {"description": doc} if (doc := inspect.getdoc(inner)) else {}
        self.definition["parameters"] = schema

    def call_with(self, arguments_json: str) -> Callable[[], object]:
        """Raises ValueError if the arguments cannot have their types."""
        try:
            arguments = self._adapter.validate_json(arguments_json)
        except ValidationError as error:
            first = error.errors()[0]
            raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
        by_place = [name for name, each in self._signature.parameters.items() if each.kind == each.POSITIONAL_ONLY]
        return partial(self.function, *map(arguments.pop, by_place), **arguments)


@attrs.frozen
class _Parameters:
    """Known by the function's own code and their names, since a service makes its methods and partials anew."""

    key: tuple[object, ...]
    listed: tuple[inspect.Parameter, ...] = attrs.field(eq=False)


@lru_cache(maxsize=256)
def _adapted(parameters: _Parameters) -> tuple[TypeAdapter[Json], Json]:
    def arguments(**given: object) -> Json:
        return given

    arguments.__signature__ = inspect.Signature(parameters.listed)  # type: ignore[attr-defined]
    arguments.__annotations__ = {each.name: each.annotation for each in parameters.listed}
    adapter: TypeAdapter[Json] = TypeAdapter(arguments)  # type: ignore[arg-type]
    return adapter, adapter.json_schema(schema_generator=_WithoutTitles)
