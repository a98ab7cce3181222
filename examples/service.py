"""A chat service that keeps nothing between requests. Its tool waits for a person, for as long as that takes.

    pip install openai starlette uvicorn
    AGENT_DB=agent.db AGENT_MODEL=... uvicorn service:app

    POST   /sessions/ID   {"message": "Refund order 7.", "id": "m1"}
    POST   /sessions/ID   {"results": [{"tool_call_id": "...", "content": "Approved."}]}
    POST   /sessions/ID   {"cancel": true}
    GET    /sessions/ID
    DELETE /sessions/ID

Any request may be repeated. With AGENT_DB=postgresql://..., it may run on many machines, and any of them may take any
request, but that a turn which is under way can be cancelled only where it runs.
It has no authentication: put it behind your own.
"""

import asyncio
import os
from contextlib import asynccontextmanager
from uuid import uuid4

import openai
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

import rsshost
from rsshost.formats import openai_chat

ASK_MANAGER = {
    "name": "ask_manager",
    "description": "Asks a manager for approval. The answer may take hours.",
    "parameters": {"type": "object", "properties": {"question": {"type": "string"}}, "required": ["question"]},
}
SETTINGS = {"model": os.environ["AGENT_MODEL"], "system_prompt": "You handle refunds.", "tools": [ASK_MANAGER]}
provider = openai_chat.provider(openai.AsyncOpenAI(max_retries=0).chat.completions.create)
DATABASE = os.environ["AGENT_DB"]
busy = {}  # The runners that this process has open, by session.


async def go_on(runner, body):
    # With no `tools`, a tool call comes back as a blocked outcome, for a later request to answer.
    if "results" not in body:
        return await runner.achat(body.get("message"), provider, id=body.get("id"))
    outcome = await asyncio.to_thread(runner.resume, body["results"])
    if outcome.kind == "rejected":
        return await answer_again(runner, body["results"]) or outcome
    return await runner.achat(provider=provider) if outcome.capability == "provider.call" else outcome


async def answer_again(runner, results):
    """If these results are stored already, the outcome of their turn."""
    turn = None
    for message in await asyncio.to_thread(runner.history):
        part = (message["content"] or [{}])[0]
        turn = message if "id" in message else turn
        if turn and message["role"] == "tool" and any(each.items() <= part.items() for each in results):
            return await runner.achat(turn["content"], provider, id=turn["id"])


async def post(request):
    session_id, body = request.path_params["id"], await request.json()
    if body.get("cancel") and session_id in busy:
        return reply(await asyncio.to_thread(busy[session_id].cancel))
    if "message" in body:
        body.setdefault("id", uuid4().hex)
    else:  # Only a message creates a session.
        await asyncio.to_thread(read, session_id)
    busy[session_id] = runner = await asyncio.to_thread(rsshost.Runner, DATABASE, session_id, **SETTINGS)
    try:
        return reply(await (asyncio.to_thread(runner.cancel) if body.get("cancel") else go_on(runner, body)))
    finally:
        del busy[session_id]
        await asyncio.to_thread(runner.suspend)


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
