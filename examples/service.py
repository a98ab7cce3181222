"""A chat service that keeps nothing between requests. Its tool waits for a person, for as long as that takes.

    pip install openai starlette uvicorn
    AGENT_DB=agent.db AGENT_MODEL=... uvicorn service:app

    POST   /sessions/ID   {"message": "Refund order 7.", "id": "m1"}
    POST   /sessions/ID   {"results": [{"tool_call_id": "...", "content": "Approved."}]}
    POST   /sessions/ID   {"cancel": true}
    GET    /sessions/ID
    DELETE /sessions/ID

A POST that accepts text/event-stream gets the text and the tool calls as they come, and then the outcome.

Any request may be repeated. With AGENT_DB=postgresql://..., it may run on many machines, and any of them may take any
request, but that a turn which is under way can be cancelled only where it runs.
It has no authentication: put it behind your own.
"""

import asyncio
import json
import os
from contextlib import asynccontextmanager
from functools import partial
from uuid import uuid4

import openai
from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

import rsshost
from rsshost.formats import openai_chat

ASK_MANAGER = {
    "name": "ask_manager",
    "description": "Asks a manager for approval. The answer may take hours.",
    "parameters": {"type": "object", "properties": {"question": {"type": "string"}}, "required": ["question"]},
}


def order_status(order: int) -> dict:
    """Looks an order up."""
    return {"order": order, "status": "delivered"}


SETTINGS = {"model": os.environ["AGENT_MODEL"], "tools": [order_status, ASK_MANAGER]}
provider = openai_chat.provider(openai.AsyncOpenAI(max_retries=0).chat.completions.create, stream=True)
DATABASE = os.environ["AGENT_DB"]
busy = {}  # The runners that this process has open, by session.
turns = set()


async def go_on(runner, body, on_event):
    # With no function for it, a tool call comes back as a blocked outcome, for a later request to answer.
    chat = partial(runner.achat, provider=provider, on_event=on_event)
    if body.get("cancel"):
        return await asyncio.to_thread(runner.cancel)
    if "results" not in body:
        return await chat(body.get("message"), id=body.get("id") or uuid4().hex)
    outcome = await asyncio.to_thread(runner.resume, body["results"])
    if outcome.kind == "rejected":
        return await answer_again(runner, body["results"], chat) or outcome
    return await chat() if outcome.capability == "provider.call" else outcome


async def answer_again(runner, results, chat):
    """If these results are stored already, the outcome of their turn."""
    given = [[each.get("tool_call_id"), each.get("content")] for each in results if isinstance(each, dict)]
    turn = None
    for message in await asyncio.to_thread(runner.history):
        part = (message["content"] or [{}])[0]
        turn = message if "id" in message else turn
        if turn and message["role"] == "tool" and [part["tool_call_id"], part["content"]] in given:
            return await chat(turn["content"], id=turn["id"])


async def post(request):
    session_id, body = request.path_params["id"], await request.json()
    if body.get("cancel") and session_id in busy:
        return reply(await asyncio.to_thread(busy[session_id].cancel))
    if "message" not in body:  # Only a message creates a session.
        await asyncio.to_thread(read, session_id)
    runner = await asyncio.to_thread(rsshost.Runner, DATABASE, session_id, **SETTINGS)
    busy[session_id], events = runner, asyncio.Queue()
    # A task of its own finishes the turn even if the client leaves.
    turns.add(turn := asyncio.create_task(take_turn(session_id, body, events.put_nowait)))
    turn.add_done_callback(turns.discard)
    if "text/event-stream" not in request.headers.get("accept", ""):
        return reply(await asyncio.shield(turn))
    return StreamingResponse(stream(events, turn), media_type="text/event-stream")


async def take_turn(session_id, body, on_event):
    try:
        return await go_on(busy[session_id], body, on_event)
    finally:
        on_event(None)
        await asyncio.to_thread(busy.pop(session_id).suspend)


async def stream(events, turn):
    while event := await events.get():
        yield f"data: {json.dumps(event)}\n\n"
    yield f"data: {json.dumps({'type': 'outcome', **(await asyncio.shield(turn)).to_json()})}\n\n"


def reply(outcome):
    return JSONResponse(outcome.to_json(), 400 if outcome.kind == "rejected" else 200)


def read(session_id):
    with rsshost.Runner(DATABASE, session_id, read_only=True) as runner:
        calls = pending.request.get("calls", []) if (pending := runner.pending) else []
        return {"messages": runner.history(), "usage": runner.usage, "open_calls": calls}


def get(request):
    return JSONResponse(read(request.path_params["id"]))


def delete(request):
    with rsshost.Storage(DATABASE) as storage:
        result = storage.execute("session.delete", {"session_id": request.path_params["id"]})
    return JSONResponse({"code": result["code"]}, 200 if result["ok"] else 503)


def refuse(request, error):
    return JSONResponse({"code": error.code}, {"session_not_found": 404, "session_in_use": 409}.get(error.code, 503))


@asynccontextmanager
async def lifespan(app):
    # While this is open, a request need not open the database.
    with rsshost.Storage(DATABASE) as storage:
        await asyncio.to_thread(storage.execute, "migrate")
        yield


app = Starlette(
    lifespan=lifespan,
    routes=[Route("/sessions/{id}", each, methods=[each.__name__.upper()]) for each in (get, post, delete)],
    exception_handlers={rsshost.RunnerError: refuse},
)
