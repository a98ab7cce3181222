"""Tools for authors and testers."""
