"""The language server. Only `server` and `positions` know the protocol; the rest answer in offsets and text."""
