"""Long tool loops at a window of 32,000 tokens, counted by GPT-2's tokenizer, which is downloaded.

python -m tests.benchmarks.conversations
"""

import base64
import json
import random
from collections import Counter
from functools import cache

from tokenizers import Tokenizer

import rsshost
from tests.agent.support import calls, overflow, says, texts, usage

WINDOW = 32_000
tokenizer = Tokenizer.from_pretrained("openai-community/gpt2").compile()


@cache
def tokens(text):
    return len(tokenizer.encode(text).ids)


def output(chance, size):
    def log():
        clock = f"2027-01-02T{chance.randrange(24):02}:{chance.randrange(60):02}:{chance.random() * 60:06.3f}Z"
        return f"{clock} INFO worker-{chance.randrange(99)} request={chance.randbytes(8).hex()} status=200\n"

    def csv():
        return ",".join(f"{chance.random() * 1000:.2f}" for _ in range(8)) + "\n"

    line = chance.choice([log, csv, lambda: base64.b64encode(chance.randbytes(57)).decode()])
    return "".join(line() for _ in range(size // 50 + 1))[:size]


def loop(sizes, seed, reports_usage):
    chance, counts = random.Random(seed), Counter(overflows=0, summaries=0, largest=0)
    results = (output(chance, size) for size in sizes)

    def provider(request):
        size = sum(tokens(text) + 25 for text in [request["system"], json.dumps(request["tools"]), *texts(request)])
        counts["largest"] = max(counts["largest"], size)
        if size > WINDOW:
            counts["overflows"] += 1
            return overflow()
        more = {"usage": usage(size)} if reports_usage else {}
        if runner.pending.purpose == "summary":
            counts["summaries"] += 1
            return says("The agent has read many files. " * 60, **more)
        counts["calls"] += 1
        return calls(f"c{counts['calls']}", **more) if counts["calls"] <= len(sizes) else says("Done.", **more)

    with rsshost.Runner(None, context_window=WINDOW, max_turns=1000, tools=[{"name": "read"}]) as runner:
        assert runner.chat("Read every file.", provider, {"read": lambda path: next(results)}).text == "Done."
    return f"{counts['overflows']} overflows, {counts['summaries']} summary calls, largest {counts['largest']:,} tokens"


if __name__ == "__main__":
    for seed in range(3):
        chance = random.Random(seed)
        for most in 8_000, 40_000:
            sizes = [chance.randrange(500, most) for _ in range(200)]
            print(f"200 results of up to {most // 1000} KB, with usage:", loop(sizes, seed, reports_usage=True))
        sizes = [chance.randrange(500, 3500) for _ in range(215)] + [300_000] * 4 + [2_000_000]
        chance.shuffle(sizes)
        for reports_usage in False, True:
            title = (
                f"220 results of about 2 KB, four of 300 KB and one of 2 MB, with{'out' * (not reports_usage)} usage:"
            )
            print(title, loop(sizes, seed, reports_usage))
