"""What to write for a name that other languages have, or that the standard library has."""

import os
import re
from collections.abc import Collection
from functools import cache

from rsshost.checker.declarations import Module
from rsshost.runtime import library
from rsshost.runtime.builtins.registry import members
from rsshost.runtime.source import read_file
from rsshost.syntax import tree
from rsshost.syntax.fixes import Edit, Fix, Help, add_use, quote, write

_NUMBERS = ", after `use std::numbers;`"
INSTEAD = {
    "len": "write `x.length`",
    "count": "write `x.length`",
    "get": "write `x[key]`",
    "has": "write `x.has(key)`",
    "keys": "write `x.keys`",
    "set": "write `x[key] = value;`",
    "slice": "write `x[start:end]`",
    "concat": "write `a + b`",
    "array_push": "write `x[x.length] = value;`",
    "array_new": "write `[]`",
    "map_new": "write `{}`",
    "push": "write `x[x.length] = value;`",
    "range": "write `for i in 0..n { ... }`",
    "return": "RSS has no `return`: a function's value is its last expression",
    "typeof": "write `type(x)`",
    "Some": "an optional is the value itself, so drop `Some(...)`",
    "int": f"write `numbers::to_int(x)`, or for a string `numbers::parse_int(x).unwrap_or(default)`{_NUMBERS}",
    "float": f"write `numbers::to_float(x)`, or for a string `numbers::parse_float(x).unwrap_or(default)`{_NUMBERS}",
    "sorted": "write `arrays::sort_by::<T>(items, |item| key)`, after `use std::arrays;`",
    **dict.fromkeys(("str", "to_string", "format"), 'join a number to a string literal: `"" + n`'),
    **{word: f"write `use math;` and `math::{word}(...)`" for word in ("abs", "min", "max", "floor", "ceil", "round")},
}
_CONSTANTS = {"None": "null", "nil": "null", "undefined": "null", "True": "true", "False": "false"}
_TAKE_POSTFIX = (tree.Name, tree.Index, tree.Slice, tree.Call, tree.Method, tree.Group)


def instead(name: tree.Name, call: tree.Call | None) -> Help:
    if name.text in _CONSTANTS and not call:
        return write(name.span, _CONSTANTS[name.text])
    if call and len(call.arguments) == 1 and name.text in ("len", "Some"):
        inner, whole = call.arguments[0], call.span
        is_tight = isinstance(inner, _TAKE_POSTFIX) or (name.text == "Some" and isinstance(inner, tree.Literal))
        opening, closing = "" if is_tight else "(", ")" * (not is_tight) + ".length" * (name.text == "len")
        edits = [Edit(whole.start, inner.span.start, opening), Edit(inner.span.end, whole.end, closing)]
        return Fix(f"write `{opening}{quote(inner.span)}{closing}`" if name.text == "len" else INSTEAD["Some"], edits)
    return INSTEAD.get(name.text)


def label(place: Module | tree.Node) -> str:
    """How a message names a file."""
    path = place.source.path if isinstance(place, Module) else place.span.path
    return f"`std::{os.path.basename(path).removesuffix('.rss')}`" if library.is_bundled(path) else path


@cache
def _exports(path: str) -> list[str]:
    return re.findall(r"(?m)^pub fn (\w+)", read_file(path).decode())


def in_library(name: str, sought_in: Module | None = None) -> Help:
    """Where a function of this name is to be had."""
    if sought_in and (builtin := next((one for one in members("") if one.startswith(f"string_{name}")), None)):
        return f"write `{builtin}(...)`, which is built in"
    modules = [module for module, path in library.modules().items() if name in _exports(path)]
    return " or ".join(f"write `{module}::{name}(...)`, after `use std::{module};`" for module in modules) or None


def missing_use(name: tree.Name, module: Module, builtins: Collection[str]) -> Fix | None:
    """For a call into a builtin namespace or a standard module that is not imported."""
    namespace, bundled = name.path[0].text, library.modules()
    if namespace not in builtins and namespace not in bundled:
        return None
    path = namespace if namespace in builtins else f"{library.NAME}::{namespace}"
    has_rival = os.path.exists(os.path.join(os.path.dirname(module.source.path), f"{namespace}.rss"))
    is_certain = not has_rival and (namespace in builtins or name.path[-1].text in _exports(bundled[namespace]))
    return Fix(f"write `use {path};` above this line", [add_use(module.file, path)], is_certain)
