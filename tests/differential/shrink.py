"""Makes a failing case smaller, for as long as it fails in the same way."""

from attrs import evolve

from rsshost.runtime.source import Source
from rsshost.syntax import tree
from rsshost.syntax.parser import parse


def shrink(case, still_fails):
    for context in case.contexts:
        if still_fails(smaller := evolve(case, contexts=[context])):
            case = smaller
            break
    size = None
    while size != (size := len(str(case))):
        for name in case.files:
            case = _shrink_file(case, name, still_fails)
        for key in list(case.contexts[0]) if case.contexts else ():
            context = {other: value for other, value in case.contexts[0].items() if other != key}
            if still_fails(smaller := evolve(case, contexts=[context, *case.contexts[1:]])):
                case = smaller
    return case


def _shrink_file(case, name, still_fails):
    done = 0
    while True:
        text = case.files[name]
        nodes = list(tree.walk(parse(Source(name, text))[0]))
        for position, node in enumerate(nodes[done:], done):
            for start, end, replacement in _edits(node):
                smaller = evolve(case, files={**case.files, name: text[:start] + replacement + text[end:]})
                if len(replacement) < end - start and still_fails(smaller):
                    case, done = smaller, position
                    break
            else:
                continue
            break
        else:
            return evolve(case, files={**case.files, name: "\n".join(filter(str.strip, text.split("\n")))})


def _edits(node):
    start, end = node.span.start, node.span.end
    if isinstance(node, tree.Statement):
        yield start, end, ""
        for block in (part for part in tree.walk(node) if isinstance(part, tree.Block) and not part.value):
            yield start, end, block.span.text[1:-1]
    elif isinstance(node, tree.Expr):
        yield from ((start, end, literal) for literal in ("1", '""', "[]", "{}", "true"))
        parts = [part.body.value if isinstance(part, tree.Branch) else part for part in tree.children(node)]
        yield from ((start, end, part.span.text) for part in parts if isinstance(part, tree.Expr))
