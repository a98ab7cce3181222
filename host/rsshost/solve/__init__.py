"""What a policy does on the contexts that nobody wrote. docs/internals.md gives the plan.

`search` finds contexts by running the policy, and `symbolic` reasons about all of them with Z3. The other modules put
the two to work for one command each.
"""

INSTALL_SOLVER = "this needs the `solver` extra: pip install 'rsshost[solver]'"
