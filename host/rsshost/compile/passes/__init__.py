"""Optimisations. Each keeps values, output and errors as they are."""
