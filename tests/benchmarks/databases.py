"""An append against bare psycopg, and a turn against LangGraph's on PostgreSQL and on SQLite.

Run as `python -m tests.benchmarks.databases`. It starts a server of its own. The sides of each ratio take turns, and
each figure is a median of wall time.
"""

import multiprocessing
import sys
from contextlib import ExitStack, contextmanager
from itertools import count
from statistics import median
from time import perf_counter

import psycopg
from langchain_core.messages import AIMessage
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph

import rsshost
from rsshost.storage.tables import MESSAGES
from tests.benchmarks.storage import CONTENT
from tests.benchmarks.timing import at_least, at_most, duration, row, table
from tests.postgres import Proxy, Server
from tests.storage.support import add_session, message, stored_rows

APPENDS = 2000
TURNS = 30
DELAY = 0.001  # Seconds each way, as between two zones of a region.
QUESTION, ANSWER = "word " * 60, "text " * 60


def timed(call, *arguments):
    start = perf_counter()
    call(*arguments)
    return perf_counter() - start


def medians(rounds, *sides):
    """Each side takes a round's number, and gives the seconds that it took."""
    times = {side: [] for side in sides}
    for number in range(rounds):
        for side in sides if number % 2 else reversed(sides):
            times[side].append(side(number))
    return [median(each) for each in times.values()]


def append(server):
    """The bare side makes the same commit with nothing else: no pool, no validation, no checks, no answer."""
    insert = f"INSERT INTO bare.messages ({', '.join(MESSAGES.columns)}) VALUES ({', '.join(['%s'] * 14)})"
    touch = "UPDATE bare.sessions SET last_message_seq = %s, updated_at_ms = %s WHERE id = 's'"

    def fields(number):
        return message(f"m{number}", content_json=CONTENT, now_ms=number)

    def commit(values, number):
        cursor.execute(insert, values, prepare=True)
        cursor.execute(touch, (number + 1, number), prepare=True)
        connection.commit()

    def bare(number):
        stored = fields(number) | {"ordinal": number + 1, "compacted": 0, "created_at_ms": number}
        return timed(commit, MESSAGES.values(stored), number)

    with (
        rsshost.Storage(f"{server.url()}?schema=bare") as theirs,
        rsshost.Storage(server.fresh_url()) as ours,
        psycopg.connect(server.url()) as connection,
    ):
        add_session(theirs), add_session(ours)
        cursor = connection.cursor()
        base, own = medians(APPENDS, bare, lambda number: timed(ours.execute, "message.append", fields(number)))
        assert stored_rows(theirs) == stored_rows(ours), "the two sides wrote different rows"
    table("An append", "Bare psycopg", "Storage", "Times as long", "Target", "")
    row(duration(base), duration(own), *at_most(own / base, 1.5))


def turns(name, location, saver, size, target=2):
    """Each timed turn is on a conversation of its own, whose model is shown `size` messages less the reply."""
    past = [{"role": "user", "content": QUESTION}, {"role": "assistant", "content": ANSWER}] * (size // 2 - 2)
    shown, names = [], map(f"{name} {size} {{}}".format, count())

    def provider(request):
        shown.append(len(request["messages"]))
        return {"ok": True, "response": {"text": ANSWER}}

    def model(state):
        shown.append(len(state["messages"]))
        return {"messages": [AIMessage(ANSWER)]}

    graph = StateGraph(MessagesState).add_node(model).add_edge(START, "model").compile(checkpointer=saver)

    def langgraph(durability):
        def invoke(config, messages):
            assert graph.invoke({"messages": messages}, config, durability=durability)["messages"][-1].content == ANSWER

        def side(_):
            config, question = {"configurable": {"thread_id": next(names)}}, {"role": "user", "content": QUESTION}
            invoke(config, [*past, question])
            return timed(invoke, config, [question])

        return side

    def started():
        runner = rsshost.Runner(location, session := next(names))
        runner.extend(past)
        chat(runner)
        return runner, session

    def chat(runner):
        assert runner.chat(QUESTION, provider).text == ANSWER

    def request(session):
        chat(runner := rsshost.Runner(location, session))
        runner.suspend()

    def kept_open(_):
        with started()[0] as runner:
            return timed(chat, runner)

    def reopened(_):
        runner, session = started()
        runner.suspend()
        return timed(request, session)

    with rsshost.Runner(location, "keeps the database open"):
        ours, each_time, synced, default = medians(TURNS, kept_open, reopened, langgraph("sync"), langgraph("async"))
    assert set(shown) == {size - 3, size - 1}
    rival = min(synced, default)
    times = map(duration, (ours, synced, default))
    row(name, str(size), *times, f"{rival / ours:.2f}", duration(each_time), *at_least(rival / each_time, target))


@contextmanager
def far_away(server):
    """A process of its own, so that neither side waits for it to get Python's lock."""
    proxy = Proxy(server.port, DELAY)
    (process := multiprocessing.get_context("fork").Process(target=proxy.serve)).start()
    try:
        yield proxy.before
    finally:
        process.kill()


def main(folder):
    with Server(folder) as server, ExitStack() as stack:
        delayed = stack.enter_context(far_away(server))
        append(server)
        on_postgres = stack.enter_context(PostgresSaver.from_conn_string(server.url()))
        on_far_postgres = stack.enter_context(PostgresSaver.from_conn_string(delayed(server.url())))
        on_sqlite = stack.enter_context(SqliteSaver.from_conn_string(f"{server.folder}/langgraph.db"))
        on_postgres.setup(), on_sqlite.setup()
        assert on_sqlite.conn.execute("PRAGMA synchronous").fetchall() == [(2,)], "LangGraph does not sync as we do"
        rivals = "LangGraph, `sync`", "LangGraph, `async`", "Times as fast"
        table("A turn", "Database", "Messages", "rsshost", *rivals, "With a new runner", "Times as fast", "Target", "")
        for size in 10, 500:
            turns("PostgreSQL", server.fresh_url(), on_postgres, size)
            turns("SQLite", server.folder / "agent.db", on_sqlite, size)
            turns("PostgreSQL, 1 ms away", delayed(server.fresh_url()), on_far_postgres, size, target=3)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else None)
