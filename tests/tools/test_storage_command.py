import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rsshost.storage import Storage
from rsshost.tools.cli import main
from tests.storage.support import add_run, add_session, check_file, done, message, plan

RSS_STORAGE = [sys.executable, "-m", "rsshost", "storage"]
GET = {"op": "session.get", "payload": {"session_id": "s"}}


@pytest.fixture
def database(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Storage("agent.db") as store:
        add_session(store, messages=5)
        add_run(store)
    return "agent.db"


@pytest.fixture
def rss(capsys):
    return lambda *arguments: (main(["storage", *arguments]), *capsys.readouterr())


@pytest.fixture
def send(rss, database):
    def send(*documents, indent=None):
        Path("in.json").write_text("\n".join(json.dumps(document, indent=indent) for document in documents))
        status, out, err = rss(database, "in.json")
        return status, [json.loads(line)["code"] for line in out.splitlines()], err

    return send


def test_a_failed_command_is_answered_and_the_rest_still_run(send):
    assert send(GET, {"op": "migrate"}) == (0, ["ok", "ok"], "")
    status, codes, err = send({"op": "nope"}, GET | {"self": 1}, GET)
    assert (status, codes) == (1, ["unknown_operation", "invalid_payload", "ok"])
    assert err.startswith("in.json:1: unknown_operation: there is no command 'nope'\nin.json:2: ")


def test_decisions_are_taken_as_they_are(send):
    assert send(plan(), indent=2) == (0, ["ok"] * 3, "")
    note = "in.json:1: nothing to do: the compaction was {}\n".format
    assert send(plan()) == (0, ["compaction_already_committed"], note("already committed"))
    assert send({"kind": "compact.skip"}) == (0, [], note("skipped"))
    assert send(plan(end=4))[:2] == (1, ["compaction_already_committed"])


@pytest.mark.parametrize("document", [[GET], {"kind": "retry"}, None])
def test_anything_else_stops_the_input(send, document):
    status, codes, err = send(GET, document, GET)
    assert (status, codes) == (2, ["ok"]) and err.startswith("error: in.json:2: expected a command")


def test_a_live_pipe_is_answered_line_by_line_and_a_closed_one_is_reported(database):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*RSS_STORAGE, database], **pipes, text=True) as process:
        for id in "ab":
            print(json.dumps(GET | {"request_id": id}), file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["request_id"] == id
        process.stdout.close()
        process.stdin.writelines(json.dumps({"op": "message.append", "payload": message(id)}) + "\n" for id in "ab")
        process.stdin.close()
        assert process.stderr.read() == "error: the output was closed, so no command after <stdin>:3 was sent\n"
    assert process.returncode == 2
    assert check_file(database)["messages"][-1]["id"] == "a"


def test_show(rss, tmp_path, snapshot):
    path = shutil.copy(Path(__file__).parents[2] / "fixtures/storage/format-1.db", tmp_path)
    for arguments in (["--show", "s"], ["--show"]):
        status, out, err = rss(path, *arguments)
        assert (status, err) == (0, "")
        assert out == snapshot


def test_show_reads_every_page_and_any_content(rss, database):
    with Storage(database) as store:
        add_session(store, "long", messages=300)
        for id, content in enumerate(["null", '"plain"', '[5, {"type": "text"}]']):
            store.execute("message.append", message(str(id), "long", content_json=content, now_ms=2**63 - 1))
    status, out, _ = rss(database, "--show", "long")
    assert (status, out.count("\n  #")) == (0, 303)
    assert all(f"    | {line}\n" in out for line in ["long300", "null", "plain", "5", '{"type": "text"}'])


def test_stored_text_stays_text_in_any_terminal(database):
    text = "é\x1b[2J\r\n  #99  user"
    with Storage(database) as store:
        store.execute("message.append", message("m", name=text, content_json=json.dumps(text + "\ud800")))
        done(store, "run.create", id=text, session_id="s")
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    out = subprocess.check_output([*RSS_STORAGE, database, "--show", "s"], env=environment, encoding="utf-8")
    assert "\x1b" not in out and "\n  #99" not in out
    assert "    | é\\x1b[2J\n    |   #99  user\\ud800\n" in out


def test_show_says_what_is_missing_and_creates_nothing(rss, database):
    assert rss(database, "--show", "nope") == (1, "", "error: there is no session 'nope'; --show alone lists them\n")
    status, _, err = rss("typo.db", "--show", "s")
    assert status == 2 and "No such file" in err
    assert not Path("typo.db").exists()


def test_export_backup_and_delete(rss, database):
    status, out, _ = rss(database, "--export", "s")
    exported = json.loads(out)
    assert (status, exported["session"]["id"], exported["messages"][0].keys()) == (0, "s", {"role", "content"})
    assert rss(database, "--backup", "copy.db") == rss(database, "--delete", "s") == (0, "", "")
    assert rss(database, "--delete", "s")[0] == rss(database, "--export", "s")[0] == 1
    status, _, err = rss(database, "--backup", "copy.db")
    assert status == 2 and "exists already" in err
    assert json.loads(rss("copy.db", "--export", "s")[1]) == exported
