from rsshost.compile.metering import callees_first

PASSES = ()


def optimise(roots, passes):
    return callees_first(roots)
