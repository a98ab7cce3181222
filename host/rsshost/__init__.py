"""Run agent policies written in RSS (RustScript)."""

from importlib import import_module

TYPE_CHECKING = False  # Spares the import of `typing` at start-up; type checkers take the name as true.

# Each name is imported on first use, so that running a cached policy loads neither Lark, attrs nor SQLite.
_HOMES = {
    "Storage": "storage",
}
__all__ = ["Storage"]

if TYPE_CHECKING:
    from rsshost.storage import Storage
else:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'rsshost' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"rsshost.{_HOMES[name]}"), name)
        return globals()[name]
