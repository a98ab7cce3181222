from rsshost.compile.lower.program import lower
from rsshost.syntax import tree


class Watching:
    """Probes each node of one class in the root file, and tells `observe` its text and its value."""

    def __init__(self, kind, observe=lambda text, value: None):
        self.key, self.kind, self.observe = kind.__name__, kind, observe

    def instrument(self, program, limits):
        nodes = [node for node in tree.walk(program.modules[-1].file) if isinstance(node, self.kind)]
        return lower(program, limits, nodes), [node.span.text for node in nodes]

    def connect(self, texts):
        return {"nodes": texts, "observe": self.observe}
