import re
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator_capabilities.calculator import calculate, calculator_capabilities
from orchestrator_capabilities.calculator.operands import operands
from orchestrator_capabilities.capability import Context
from orchestrator_contracts.calls import Focus, Guide

CONTEXT = Context("run", "task", "key", datetime(2024, 6, 1, tzinfo=UTC))
CHAIRS = "How many chairs were sold in 2023? 41"
FEE = "What is the fee? Delivery costs 4.50 euros per order."
DISCOUNT = "What is the discount? Members get 12 percent off."
POSTAGE = "A card costs 3.10 to post within Spain and 5.20 to the rest of Europe."
SENT, ARRIVED = "When was it sent? 2024-01-15", "When did it arrive? 2024-03-01 00:00:00"


def guide(goal, *facts, guided=True):
    return calculator_capabilities()[0].guide(Focus(goal=goal, facts=list(facts), guided=guided))


def pattern(goal, *facts):
    return guide(goal, *facts).parameters["properties"]["expression"]["pattern"]


@pytest.mark.parametrize(
    ("goal", "facts", "expected"),
    [
        ("What did the 41 deliveries cost in 2023?", [CHAIRS, FEE], ["41", "4.50"]),
        ("Add the two.", ["Count those on floor 3. 26", "Count the rest: 26"], ["26", "26"]),
        ("What do seven cost at $1,200.50?", [], ["1200.50", "7"]),
        ("What is five percent of it?", ["What is the budget? It is 1.5 million."], ["1500000", "5%"]),
        ("What is left?", [CHAIRS, "How many broke? Twelve broke."], ["41", "12"]),
        ("What does it cost to post?", [f"What is the postage in Europe? {POSTAGE}"], ["5.20"]),
        ("What do cards for Spain cost?", [f"What is the postage? {POSTAGE}"], ["3.10"]),
        ("Compare Spain with the rest of Europe.", [f"What is the postage? {POSTAGE}"], ["3.10", "5.20"]),
        ("What is the cost of a card?", [f"What is the postage? {POSTAGE}"], ["3.10", "5.20"]),
        ("What is the bill?", ["What is laundry? Cleaning is 18 a room, and laundry is 7 a bag."], ["7"]),
        ("What is the bill?", [CHAIRS, "What is a check? One is due every 6 weeks, at £15."], ["41", "15"]),
        ("What is the bill?", [CHAIRS, "What do they cost? A box of 12 costs $3."], ["41", "12", "3"]),
    ],
)
def test_operands(goal, facts, expected):
    assert operands(Focus(goal=goal, facts=facts)) == expected


@pytest.mark.parametrize(
    ("goal", "facts", "admitted", "refused"),
    [
        ("What is the cost?", [CHAIRS, FEE], ["41 * 4.50"], ["avg(41, 4.50)", "41", "41 * 41", "41 * 5", "41 * 2023"]),
        ("What is the price?", [CHAIRS, DISCOUNT], ["41 * 12%", "41 * (1 - 12%)"], ["41 - 12%", "41 * 12"]),
        ("And 9 more?", [CHAIRS, FEE], ["(41 + 9) * 4.50", "9 / 41 * 100"], ["41 * 4x50", "9 + 9"]),
        ("What is it for a year?", ["What is the monthly rent? 950"], ["950 * 12"], ["950 * 7"]),
        ("Split it by three, to 2 decimal places.", [CHAIRS], ["round(41 / 3, 2)"], ["round(41 / 2, 2)"]),
        ("How many fewer is 9?", [CHAIRS], ["41 - 9"], ["9 - 41", "41 + 9"]),
        ("What is the average of that and 9?", [CHAIRS], ["avg(41, 9)", "41 / 9"], ["41 + 9"]),
        ("What is its square root?", [CHAIRS], ["sqrt(41)"], ["41"]),
        ("How long did it take?", [SENT, ARRIVED], ["2024-03-01 - 2024-01-15"], ["2024 - 15"]),
        ("How many days ago?", [SENT], ["today - 2024-01-15"], ["2024-06-01 - 2024-01-15"]),
        ("When is 30 days later?", [SENT], ["2024-01-15 + 30 days"], ["2024-01-15 + 30"]),
        ("Add 1, 2, 3, 4, 5 and 6.", [], ["sum(1, 2, 3, 4, 5, 6)"], ["sum(1, 2)"]),
    ],
)
def test_the_pattern_admits_only_known_numbers(goal, facts, admitted, refused):
    assert guide(goal, *facts).conclusive
    assert [text for text in admitted + refused if re.search(pattern(goal, *facts), text)] == admitted


@given(st.lists(st.sampled_from(["7", "0.25", "-3", "12%", "1.5%", "2024-01-15"]), min_size=2, max_size=7), st.data())
def test_patterns_are_portable_and_what_they_admit_can_be_calculated(values, data):
    facts = [f"What is it? {value}" for value in values]
    if guide("Go on.", *facts).parameters:
        found = pattern("Go on.", *facts)
        assert "\\" not in found and "(?" not in found and len(found) < 8000
        expression = data.draw(st.from_regex(found, fullmatch=True))
        assert calculate(expression, CONTEXT).operands


@pytest.mark.parametrize(
    ("goal", "facts", "nearest"),
    [
        ("How many more than 9?", [CHAIRS], "58 - 23"),
        ("What is the total cost?", [CHAIRS, FEE], "58 * 2.30"),
        ("How much is the discount on 80?", [DISCOUNT], "64 * 35%"),
        ("What is 80 after the discount?", [DISCOUNT], "64 * (1 - 35%)"),
        ("What percentage of them is 9?", [CHAIRS], "23 / 58 * 100"),
        ("How many days did it take?", [SENT, ARRIVED], "2011-08-21 - 2011-03-09"),
    ],
)
def test_the_nearest_demonstration_comes_last(goal, facts, nearest):
    assert guide(goal, *facts).demonstrations[-1].params == {"expression": nearest}


@pytest.mark.parametrize(
    ("goal", "facts", "expression"),
    [
        ("How much is the discount on that?", [CHAIRS, DISCOUNT], "41 * 12%"),
        ("What is it after the discount?", [CHAIRS, DISCOUNT], "41 * (1 - 12%)"),
        ("What is it with tax?", [CHAIRS, "What is the tax? The tax is 20 percent."], "41 * (1 + 20%)"),
        ("By what percent did it grow?", ["Sales in 2024? 50", "Sales in 2023? 40"], "(50 - 40) / 40 * 100"),
        ("What is the increase?", ["Sales in 2024? 30", "Sales in 2023? 40"], "30 - 40"),
        ("What is the gap?", ["Sales? town: Ayr 2, sum(total): 9; town: Oban, sum(total): 14"], "14 - 9"),
        ("What is 6 times 7?", [], "6 * 7"),
        ("Subtract 6 from 70", [], "70 - 6"),
        ("What percentage of the target is that?", ["What is the target? 80", "What are sales? 120"], "120 / 80 * 100"),
        ("How many more cats than dogs?", ["How many cats? 3", "How many dogs? 10"], "3 - 10"),
    ],
)
def test_wording_that_names_the_operation_needs_no_model(goal, facts, expression):
    assert guide(goal, *facts).opening == {"expression": expression}


def test_a_goal_that_is_an_expression_needs_no_model():
    assert guide("What is (17 + 3) * 23?") == Guide(opening={"expression": "(17 + 3) * 23"}, conclusive=True)


def test_no_guidance_without_enough_numbers_or_for_a_large_model():
    assert "figure" in guide("What is the total?").lacks
    assert "figure" in guide("What does delivering the 41 chairs cost?", CHAIRS).lacks
    assert guide("What is the cost?", CHAIRS, FEE, guided=False) == Guide()
