"""Reading the JSON that users hand to commands."""


class UsageError(Exception):
    """A wrong call or unreadable input: the command prints it and exits with 2."""
