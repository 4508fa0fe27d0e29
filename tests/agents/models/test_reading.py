import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator_agents.models.decisions import read_decision
from orchestrator_agents.models.reading import MAX_CHARS, Unreadable, read_object
from orchestrator_contracts.canonical import digest
from orchestrator_contracts.decision import Clarify, GiveUp, MakeCalls, ProposedCall, Respond, Widen
from tests.agents.models.support import ask
from tests.loopback import Loopback, Raw, completion, in_turn

CORPUS = [json.loads(line) for line in Path(__file__).with_name("replies.jsonl").read_text("utf-8").splitlines()]
SEARCH = '{"action": "search", "params": {"q": "a"}}'
DELETE = '{"action": "delete", "params": {"path": "a"}}'
FINISH = '{"action": "finish", "params": {"answer": 3}}'


def calls(action="search", **params):
    return MakeCalls(calls=[ProposedCall(action=action, params=params)])


def listed(*items):
    return '{"thought": "t", "calls": [' + ", ".join(items) + "]}"


@pytest.mark.parametrize("case", CORPUS, ids=lambda case: case["kind"])
async def test_each_kind_of_reply_from_an_endpoint_is_read_as_meant_or_refused(case):
    with Loopback(in_turn(Raw(200, completion(case["content"], case["finish_reason"])))) as server:
        content = (await ask(server)).content
    if case["expect"] == "reask":
        with pytest.raises(Unreadable):
            read_decision(content)
    else:
        decision = read_decision(content).value
        [call] = decision.act.calls
        assert {"thought": decision.thought} | call.model_dump() == case["expect"]


@pytest.mark.parametrize(
    ("content", "act"),
    [
        (listed(SEARCH), calls(q="a")),
        ('{"action": "version", "params": null, "done": true}', calls("version")),
        ('{"action": "version"}', calls("version")),
        (listed(FINISH), Respond(answer=3)),
        ('{"action": "finish", "params": {"answer": false}}', Respond(answer=False)),
        ('{"action": "finish", "params": {"answer": []}}', Respond(answer=[])),
        ('{"action": "clarify", "params": {"question": "Which?"}}', Clarify(question="Which?")),
        ('{"action": "give_up", "params": {"reason": "No data"}}', GiveUp(reason="No data")),
        ('{"action": "more_capabilities", "params": {"need": "email"}}', Widen(need="email")),
    ],
)
def test_plain_decisions_need_no_repair(content, act):
    reading = read_decision(content)
    assert (reading.value.act, reading.repairs) == (act, [])


@pytest.mark.parametrize(
    ("content", "repair"),
    [
        (listed(SEARCH, FINISH), "dropped a finish"),
        (SEARCH + SEARCH, "repeated object"),
        (f'{SEARCH}\n{{"hits": 2}}\n{FINISH}', "invented result"),
        (f"```json\n{SEARCH}\n```\n**Observation:** none\n{DELETE[:30]}", "invented result"),
        (f"[THINK]{DELETE}[/THINK]{SEARCH}", "reasoning"),
        (f"<|channel|>analysis<|message|>{DELETE}<|channel|>final<|message|>{SEARCH}", "reasoning"),
        (f'First {{"action": "delete", ...}}? No.\n</think>\n{SEARCH}', "reasoning"),
        (f"With {{q: your words}} and {{}}: {SEARCH}", "text around"),
        (f"```json\n{listed(SEARCH)[:-1]}\n```", "closing brace"),
        (f'{{"decision": {SEARCH}}}', 'out of "decision"'),
        (f'{{"calls": {SEARCH}}}', "lone call"),
        (json.dumps(SEARCH), "JSON string"),
        ('{action: "search", params: {q: "a"}}', "bare key"),
        ('{ // why\n"action": "search", /* what */ "params": {"q": "a"}}', "comment"),
        ('｛"action"："search"，"params"：｛"q"："a"｝｝', "full-width"),
        ('{"action": "search", "arguments": {"q": "a"}}', '"arguments" as params'),
        ('{"action": "search", "params": {"q": "a"}, "confidence": 0.9}', 'ignored "confidence"'),
        ('{"action": "search", "action": "search", "params": {"q": "a"}}', "repeated key"),
    ],
)
def test_a_slip_with_one_meaning_is_repaired_and_named(content, repair):
    reading = read_decision(content)
    assert reading.value.act == calls(q="a")
    assert repair in "; ".join(reading.repairs)


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (listed(FINISH, SEARCH), "only call"),
        (listed(SEARCH, '{"action": "clarify", "params": {"question": "Sure?"}}'), "only call"),
        (listed(*[SEARCH] * 17), "1 to 16"),
        (listed(), "No action"),
        (f"{DELETE} No, better: {FINISH}", "differ"),
        (f"[{SEARCH}, {DELETE}]", "differ"),
        (f"{SEARCH}\n{DELETE[:30]}", "cut off"),
        (f"[{SEARCH},", "cut off"),
        (f'{{"action": "write", "params": {{"text": "</think> {DELETE}', "Invalid JSON"),
        ('{"action": "delete"}\nInput: {"path": "a"}', "one object"),
        (f'{{"calls": [{SEARCH}], "action": "delete"}}', "beside"),
        (f'{{"example": {DELETE}}}', "top level"),
        (f'{{"n": 3 * 4, "params": {DELETE}}}', "Invalid JSON"),
        ('{"action": "search", "q": "a"}', "inside"),
        ('{"action": "delete", "params": {"path": "a"}, "dry_run": true}', "inside"),
        ('{"action": "delete", "params": {"path": "a"}}, "dry_run": true}}', "outside"),
        ('{"action": "write", "params": {"text": "a"}} and b"}}', "outside"),
        ('{"action": "delete", "meta": {}', "cut off"),
        ('{"action": "search", "params": ["a"]}', "must be an object"),
        ('{"action": "finish", "params": {"answer": " "}}', "must not be empty"),
        ('{"action": "finish"}', "must not be empty"),
        ('{"action": "clarify", "params": {"question": 3}}', "must be text"),
        ('{"action": "pay", "params": {"cents": 1,250}}', "Invalid JSON"),
        ('{"action": "pay", "params": {"cents": 10 // 3\n}}', "Invalid JSON"),
        ('{"action": "pay", "params": {"cents": 007}}', "not a JSON value"),
        ('{"action": "pay", "params": {"cents": 1e999}}', "not a JSON value"),
        ('{"action": "pay", "params": {"a": 1, "a": true}}', "twice"),
        (r'{"action": "read", "params": {"path": "C:\temp\new.txt"}}', "backslashes"),
        (r'{"action": "grep", "params": {"pattern": "\d+\b"}}', "backslashes"),
        ("{“action”: “write”, “params”: {“text”: “Pick “red”, “a”: “b”}}", "Curly"),
    ],
)
def test_anything_ambiguous_is_refused_with_its_reason(content, error):
    with pytest.raises(Unreadable, match=error):
        read_decision(content)


def test_an_object_is_chosen_by_its_keys():
    assert read_object('Given {"a": 1}: {"tasks": [{"id": "t"},]}', {"tasks"}).value == {"tasks": [{"id": "t"}]}
    with pytest.raises(Unreadable, match="schema itself"):
        read_object('{"type": "object", "properties": {"tasks": {"type": "array"}}}', {"tasks"})
    with pytest.raises(Unreadable, match="cut off"):
        read_object('{"tasks": [{"id": "t"}', {"tasks"})


def test_text_that_no_store_can_hold_is_replaced():
    reading = read_decision(r'{"action": "search", "params": {"q": "\ud83d\ude00 \ud83d \u0000"}}')
    assert (reading.value.act, len(reading.repairs)) == (calls(q="😀 \ufffd \ufffd"), 1)


def test_size_and_nesting_are_limited():
    with pytest.raises(Unreadable, match="longer than"):
        read_decision(SEARCH + " " * MAX_CHARS)
    with pytest.raises(Unreadable, match="nested"):
        read_decision('{"action": "a", "params": {"b": ' + "[" * 65 + "]" * 65 + "}}")


@pytest.mark.parametrize("start", ["", SEARCH, '{"action": "a", "params": {"b": '])
@pytest.mark.parametrize(
    "unit", ["{", "[ ", '{"a":', "{a:b}", '"', "\\", "<think>", "</think>", "{/*", "\n", "9", "' "]
)
def test_hostile_replies_at_the_size_limit_come_to_an_end(start, unit):
    """At this size, anything quadratic would never finish."""
    with suppress(Unreadable):
        assert read_decision(start + unit * ((MAX_CHARS - 100) // len(unit)) + "x").value.act == calls(q="a")


TRAPS = ["```", "<think>", "</think>", "}", "]", "{", '"', "'", "\\", "\n", "“", "，", "//", "Observation:", DELETE]
characters = st.characters(exclude_categories=["Cs"], exclude_characters="\0")
texts = st.lists(st.sampled_from(TRAPS) | st.text(characters, max_size=4), max_size=4).map("".join)
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=4)
proposals = st.fixed_dictionaries(
    {"action": st.sampled_from(["search", "pay"]), "params": st.dictionaries(texts, values, max_size=3)}
)
spellings = st.sampled_from([json.dumps, repr, lambda value: json.dumps(value, indent=2, ensure_ascii=False)])
WRAPPERS = [
    ("", ""),
    ("```json\n", "\n```"),
    ("I'll fill {this} in [step 1]:\n", "\nThen {result}."),
    (f"<think>{DELETE}</think>\n", ""),
    (f"{DELETE} No.</think>", "\n \n"),
    ("[", "]"),
    ("", f"\nObservation: 3\n{FINISH}"),
]


@settings(max_examples=200)
@given(texts, st.lists(proposals, min_size=1, max_size=2), spellings, st.sampled_from(WRAPPERS))
def test_any_valid_decision_survives_the_wrappers(thought, proposed, spell, wrapper):
    for shape in [{"calls": proposed}, *proposed[: len(proposed) == 1]]:
        decision = read_decision(spell({"thought": thought} | shape).join(wrapper)).value
        assert decision.thought == thought
        assert digest([call.model_dump() for call in decision.act.calls]) == digest(proposed)


@settings(max_examples=60)
@given(proposals, spellings, st.sampled_from(WRAPPERS), st.booleans())
def test_no_reply_cut_off_inside_its_params_is_acted_on(proposal, spell, wrapper, as_list):
    whole = spell({"calls": [json.loads(SEARCH), proposal]} if as_list else proposal)
    for end in range(whole.index("params"), len(whole[:-1].rstrip())):
        with pytest.raises(Unreadable):
            read_decision(wrapper[0] + whole[:end])


@settings(max_examples=400)
@given(st.sampled_from([case["content"] or "" for case in CORPUS]), st.data())
def test_damaged_replies_are_read_or_refused_and_never_crash(content, data):
    junk = st.sampled_from([*TRAPS, ":", ",", "[", "\ud800", "\0", '"calls":', "null"]) | st.text(max_size=3)
    for place, length, insert in data.draw(
        st.lists(st.tuples(st.integers(0, 200), st.integers(0, 5), junk), max_size=5)
    ):
        content = content[:place] + insert + content[place + length :]
    try:
        read_decision(content).value.model_dump_json()
    except Unreadable as error:
        assert 0 < len(str(error).encode()) < 600
