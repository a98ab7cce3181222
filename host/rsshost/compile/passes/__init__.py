"""Optimisations. Each keeps values, output, errors and step counts as they are."""
