"""A checked program to Python code."""
