"""What to say of the forms that RustScript gained after the version that rsshost runs."""

OPTION = "an optional is written `T?`, and its value is `null` or the value itself"
RESULT = "return a map that says how it went, such as `{ ok: false, error: reason }`, and declare it as `map`"
QUESTION = "give a default with `.unwrap_or(default)`, or test the value with `if`; nothing leaves a function early"
UNIT = "write `null`"
RESOURCE = "keep the resource in the host, and pass a name for it as a `string` or an `int`"


def message(form: str) -> str:
    return f"`{form}`: this is later RustScript than rsshost runs"
