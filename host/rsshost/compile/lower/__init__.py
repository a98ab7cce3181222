"""A checked program to the intermediate form, word for word."""
