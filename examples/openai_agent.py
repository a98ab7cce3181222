"""An agent with one tool, on any OpenAI-compatible server: python openai_agent.py agent.db MODEL "QUESTION" """

import sys
import time

import openai

import rsshost
from rsshost.formats import openai_chat


def clock() -> str:
    """The local date and time."""
    return time.ctime()


client = openai.OpenAI(max_retries=0)  # Retries are the policy's to decide.
provider = openai_chat.provider(client.chat.completions.create)

database, model, question = sys.argv[1:]
with rsshost.Runner(database, model=model, system_prompt="Be brief.", tools=[clock], context_window=128_000) as runner:
    outcome = runner.chat(question, provider)
if outcome.code:
    sys.exit(f"{outcome.code}: {outcome.message}")
print("Stopped at the limit of turns." if outcome.max_turns_reached else outcome.text)
