"""An agent with one tool, on Anthropic's API: python anthropic_agent.py agent.db MODEL "QUESTION" """

import sys
import time

import anthropic

import rsshost
from rsshost.formats import anthropic as anthropic_format


def clock() -> str:
    """The local date and time."""
    return time.ctime()


client = anthropic.Anthropic(max_retries=0)  # Retries are the policy's to decide.
provider = anthropic_format.provider(client.messages.create, max_tokens=4096, cache_control={"type": "ephemeral"})

database, model, question = sys.argv[1:]
with rsshost.Runner(database, model=model, system_prompt="Be brief.", tools=[clock]) as runner:
    outcome = runner.chat(question, provider)
if outcome.code:
    sys.exit(f"{outcome.code}: {outcome.message}")
print("Stopped at the limit of turns." if outcome.max_turns_reached else outcome.text)
