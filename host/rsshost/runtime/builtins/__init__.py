"""The builtin functions, each declared once."""
