"""Which turns and files a follow-up goes on from, through the API and chat."""

import pytest

from orchestrator import Records
from tests.script import direct, plan, text_of
from tests.service.test_api import SUM, submit
from tests.service.test_chat import client_of, reply, say, user


def turn(files, query=None, **more):
    body = {"request": "Go", "plan": plan(direct("t1", "sql", query=query))} if query else SUM
    uploads = [{"name": name, "text": f"n\n{value}\n"} for name, value in files.items()]
    return body | {"conversation": "talk", "files": uploads, **more}


@pytest.fixture
def http(serve, model):
    model()
    return serve().http


def files_of(http, run):
    return sorted(http.get(f"/v1/runs/{run['run_id']}/files").json())


def test_files_add_up_and_one_of_the_same_name_replaces(http):
    submit(http, turn({"a.csv": 1, "b.csv": 20}))
    run = submit(http, turn({"A.csv": 3, "c.csv": 400}, "SELECT a.n + b.n + c.n FROM a, b, c"))
    assert (run["answer"].split()[0], files_of(http, run)) == ("423", ["A.csv", "b.csv", "c.csv"])


def test_a_key_stands_for_what_was_sent_and_not_for_what_was_kept(http):
    key = {"Idempotency-Key": "k"}
    first = submit(http, turn({"a.csv": 1}))
    second = submit(http, turn({"b.csv": 2}), **key)
    submit(http, turn({"a.csv": 9, "b.csv": 9, "c.csv": 9}))
    assert submit(http, turn({"b.csv": 2}), **key)["run_id"] == second["run_id"]
    for other in (turn({"b.csv": 3}), turn({"a.csv": 1, "b.csv": 2}), turn({"b.csv": 2}, follows=first["run_id"])):
        assert http.post("/v1/runs", json=other, headers=key).status_code == 409


@pytest.mark.parametrize(("erased", "left"), [(0, ["b.csv"]), (1, ["a.csv"])])
def test_erasing_a_turn_takes_only_the_files_that_it_brought(http, erased, left):
    turns = [submit(http, turn(files)) for files in ({"a.csv": 1}, {"b.csv": 2}, {})]
    Records().erase(turns[erased]["run_id"])
    assert [files_of(http, run) for run in (turns[erased], turns[2], submit(http, turn({})))] == [[], left, left]


def test_only_a_turn_of_the_same_conversation_and_owner_can_be_followed(http):
    follows = submit(http, turn({"a.csv": 1}))["run_id"]
    for other in ({"conversation": "other"}, {"conversation": None}, {"caller": {"user": "bob"}}, {"follows": "none"}):
        refused = http.post("/v1/runs", json=turn({}, follows=follows) | other)
        assert (refused.status_code, "no turn of that conversation" in refused.text) == (422, True)


def test_a_chat_that_goes_back_leaves_out_the_later_turns(serve, model):
    endpoint = model(handler=lambda _: SUM["plan"])
    client = client_of(serve())
    start = [user("About zebras"), reply(say(client, user("About zebras")))]
    say(client, *start, user("About herons"))
    say(client, *start, user("About otters"))
    assert [word in text_of(endpoint.requests[-1]) for word in ("zebras", "herons", "otters")] == [True, False, True]
