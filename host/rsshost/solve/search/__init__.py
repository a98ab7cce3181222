"""Finds contexts by running the compiled policy on variations of those that it has. It needs no model of any builtin.

marking        a build that tells which way each test went, and how near each comparison came
instrumenting  a slower build that tells what a run read, and what it compared
tracing        follows the parts of an input through such a run; `rss explain` uses it too
places         what those runs show of the context's shape
paths          reading and changing one part of an input
inventing      new values for a place
varying        changes to an input, guided by its trace
findings       what a search looks for, besides marks
corpus         the inputs that did something new
searching      varies those in turn
shrinking      makes an input small and plain
"""
