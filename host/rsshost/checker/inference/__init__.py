"""Finds the type of each expression and variable, and checks that they fit.

A `Walker` goes once over one body. It is built in layers, each a subclass of the one before: `walker` (state and
variables), `expressions`, `builtins`, `calls`, `statements`. `bodies` decides what is walked, when and how strictly.
"""
