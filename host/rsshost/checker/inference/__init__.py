"""Finds the type of each expression and variable, and checks that they fit. `bodies.infer_types` is the entry.

Why it is not a textbook algorithm
----------------------------------
A policy must load here if it loads on the Rust VM, and the two should refuse the same ones. The VM's checker does no
unification: it goes forward through the text, and leaves to run time what it cannot tell. A cleverer algorithm would
accept programs that the VM refuses, so this one works as the VM's does. Static kinds also change results: when both
operands of `+` are known as ints, it fails on any other value. `Program.demands` hands those kinds to the compiler.

What is known of a value
------------------------
Each expression gets a `Fact` (checker/facts.py). Its `kind` is the outer type, such as int, map or unknown, and its
`shape` is the whole type, if there is one: `[1, "a"]` has the shape `[int, string]`, but `[1] + [2]` has only a kind.
Three sorts of fact are treated specially:

- A value of *unknown* kind, such as a member of a plain `map`, is dynamic. It may be compared, printed or bound under
  any annotation, but it has no members, and a typed builtin refuses it.
- A *faulty* value (`ANYTHING`) comes from an expression that was reported, or that was too costly to follow. It fits
  everywhere, so that one mistake gives one error.
- An *imprecise* value is one of which the VM knows less than we do. It passes both as its type and as unknown.

One walk
--------
A `Walk` (state.py) is one forward pass over one body: a top level, a function or a closure. For each class of node
there is a rule, a plain function such as `on_let(walk, node)`, and `walk.visit` applies it. The rules are in
`expressions`, `members`, `functions`, `calls`, `statements`, `branches` and `loops`.

1. `walk.flow` holds the fact of each variable. A `let` or an assignment replaces it, unless the variable is annotated:
   then it keeps its type, and the value is checked against that (`Walk.bind`, checks.py).
2. Each branch is walked from the same state, which is then restored. The paths are joined afterwards, and kinds that
   do not agree, such as int and float, are an error (joins.py). `x != null` and `type(x) == "int"` narrow `x` in the
   branch that they guard.
3. A loop's body is walked once, and once more if that changed a type. Its ends are joined with the state before it.
   The VM seeks no fixed point, so neither do we.
4. A call of a function with a declared result has that type. Without one, the callee's body is walked again, silently,
   with the facts of these arguments. The result is kept for each such *call context*. A call that meets its own
   function in this way has no type, which is why recursion needs a declared result.
5. At the end, each variable must have had one known type over all its writes (concrete.py).

A body can thus be walked many times. The walk's `Mode` says whether it reports errors and whether its facts are kept,
and both go to an `Output` that the caller may throw away.

The order of bodies
-------------------
One pass in text order cannot do, because a parameter without an annotation takes its type from calls that may come
later. In `fn twice(n) { n * 2 } twice(4);`, it is the call that makes `n` an int. So `bodies` checks all top levels
first, in the order in which they run, and notes what each call passes. It then checks each function, in text order,
with what its parameters were given so far. A generic function is checked once, leniently, for all type arguments. A
closure has no annotations, so one with parameters is checked where it is called or passed for a function type.

The cost
--------
Walking bodies again could take exponential time. So there are limits on the depth of calls that are followed, on the
call contexts of one function, and on the depth of loops that are walked twice. Past a limit the code is trusted, and
any fault in it is left to run time.
"""
