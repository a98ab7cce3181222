"""Test cases for policies: reading, judging and recording them."""
