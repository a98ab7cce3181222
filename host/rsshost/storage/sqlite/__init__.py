"""What is particular to SQLite: a file, one connection to it, and the operating system's locks."""
