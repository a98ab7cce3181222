"""Runs a policy on an unknown context, and asks Z3 about the result.

Both sides of each `if` are run and then merged, so one run covers every path. A model is either exact or allows more
than can really happen. So when Z3 finds no example there is none, and an example that it finds must still be tried.

    terms        formulas, simplified as they are built
    floats       IEEE doubles, as reals with a rounding error
    values       an RSS value: one case for each kind that it may have
    collections  the arrays and maps that a script makes
    unknowns     the values that it does not make, such as the context
    equality     whether two values are equal
    operators    models of the ops for kinds and operators
    members      models of the ops for collections
    builtins     a model for each builtin that has one
    patterns     regular expressions, for Z3
    concrete     to and from the runtime's values
    state        the variables and the effects of a run
    machine      runs statements and calls
    loops        runs or summarises loops
    guessing     guesses at their invariants
    inducing     proves those, and says what a loop's earlier passes did
    deferring    takes a call as an unknown function, until its body is needed
    fingerprints names for code that two policies share
    smt          writes formulas for Z3
    remote       hands them to its process, which can be killed
    worker       is that process
    examples     turns Z3's model into a context
    scene        runs policies on one unknown input
    inquiry      the facts for one question
    refining     asks with more and more of them
    solver       the questions that the commands ask
"""
