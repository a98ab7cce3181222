"""Everything that is known about a program before it runs."""
