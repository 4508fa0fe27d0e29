"""Which calls of a user's function a small model can write, and what code keeps of them."""

from datetime import date
from typing import Literal

import pytest
from jsonschema import Draft202012Validator

import orchestrator
from orchestrator import capability
from tests.script import text_of

Deck = Literal["sun", "car", "lounge"]


@capability
def seats_left(deck: Deck) -> int:
    """Count the seats left on a deck."""
    return 4


@capability
def cleaning_rota(decks: list[Deck]) -> str:
    """Get the cleaning rota of some decks."""
    return "noon"


@capability
def mean_depth(soundings: list[float]) -> float:
    """Get the mean depth."""
    return sum(soundings) / len(soundings)


@capability
def harbour_dues(ports: list[str]) -> str:
    """Get the harbour dues of some ports."""
    return " ".join(ports)


@pytest.fixture
def ask(guided_model):
    def run(goal, function, params, others=()):
        call = {"action": function.__name__, "params": params}
        endpoint = guided_model(handler=lambda body: call)
        result = orchestrator.run(goal, capabilities=[function, *others])
        first = endpoint.requests[0]
        schema = Draft202012Validator(first["response_format"]["json_schema"]["schema"])
        return result, schema.is_valid(call) or schema.is_valid({"calls": [call]}), text_of(first)

    return run


@pytest.mark.parametrize(
    ("goal", "function", "params", "admitted"),
    [
        ("Seats left on the sun deck?", seats_left, {"deck": "sun"}, True),
        ("Seats left on the sun deck?", seats_left, {"deck": "car"}, False),
        ("Seats left indoors, not on the sun deck?", seats_left, {"deck": "lounge"}, True),
        ("Seats left, excluding the sun deck?", seats_left, {"deck": "lounge"}, True),
        ("Mean depth at 4 on 3 March 2024?", mean_depth, {"soundings": [4]}, True),
        ("Cleaning rota for the lounge?", cleaning_rota, {"decks": []}, False),
        ("Cleaning rota for the lounge and vehicle decks?", cleaning_rota, {"decks": ["lounge", "car"]}, True),
        ("Mean depth of 4, 6 and 11?", mean_depth, {"soundings": [4]}, False),
        ("Mean depth of 4, 6 and 11?", mean_depth, {"soundings": [4, 6, 11]}, True),
        ("Harbour dues of Oban and Mallaig?", harbour_dues, {"ports": ["Oban"]}, False),
    ],
)
def test_the_schema_admits_what_the_goal_says(ask, goal, function, params, admitted):
    assert ask(goal, function, params)[1] is admitted


@pytest.mark.parametrize(("ports", "kept"), [("Oban", "Oban"), ("Oban and the Kent port", "Oban Dover")])
def test_an_item_is_dropped_from_a_list_only_if_the_goal_has_no_room_for_it(ask, ports, kept):
    run, *_ = ask(f"Harbour dues of {ports}?", harbour_dues, {"ports": ["Oban", "Dover"]})
    assert run.tasks[0].value == kept


def test_of_two_alike_functions_only_the_one_that_takes_the_goals_date_is_offered(ask):
    @capability
    def swell_then(port: str, date: date) -> str:
        """Get the swell at a port."""
        return f"{port} {date}"

    @capability
    def swell_now(port: str) -> str:
        """Get the swell at a port."""
        return port

    params = {"port": "Oban", "date": "2026-05-03"}
    run, _, prompt = ask("Get the swell at Oban on 3 May 2026.", swell_then, params, [swell_now])
    assert (run.tasks[0].value, "swell_now" in prompt) == ("Oban 2026-05-03", False)
