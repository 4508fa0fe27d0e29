"""Worked turns for a small model, which copies the form of the last one that it sees."""

import re

from orchestrator_contracts.calls import Demonstration, Focus

_SHOWN = 2
_BIRDS = ["How many hens are there? 58", "How many ducks are there? 23"]
_COAT = "What is the price of the coat? 64"
_DISCOUNT = [_COAT, "What is the discount? Staff get 35 percent off."]
_DATE = r"\d{4}-\d\d-\d\d|today"
_PERCENT = r"\d%"


def _turn(facts: list[str], goal: str, expression: str) -> Demonstration:
    return Demonstration(facts=facts, goal=goal, params={"expression": expression})


# What the goal must say, what the facts, goal or operands must hold, and the turn. The most particular come first.
# fmt: off
_TURNS = [
    ("working days|business days", rf"(?:{_DATE}) (?:{_DATE})$", _turn(
        [], "How many working days from 2011-03-09 to 2011-08-21?", "working_days(2011-03-09, 2011-08-21)")),
    ("weekday|day of the week", _DATE, _turn([], "What weekday is 2011-03-09?", "weekday(2011-03-09)")),
    ("between|until|since|ago|how (many|long)", _DATE, _turn(
        ["When did it open? 2011-03-09", "When did it close? 2011-08-21"],
        "How many days was it open?", "2011-08-21 - 2011-03-09")),
    ("date|when|day|deadline", _DATE, _turn(
        ["When was it sent? 2011-03-09"], "What is the date 6 weeks later?", "2011-03-09 + 6 weeks")),
    (r"after|discounted|\boff\b|reduced|left|remain|\bnet\b|\bpay|new |final|sale price",
     rf"(discount|\boff\b|reduc|\bcut|deduct|withh|f[ae]ll|drop|los[est]).*{_PERCENT}", _turn(
        _DISCOUNT, "What do staff pay, after the discount?", "64 * (1 - 35%)")),
    ("includ|with |after|plus|add|new |final|gross|next", _PERCENT, _turn(
        [_COAT, "What is the rise? Prices rise by 7 percent."], "What is the new price, with it?", "64 * (1 + 7%)")),
    ("", _PERCENT, _turn(_DISCOUNT, "How much is the discount on the coat?", "64 * 35%")),
    ("(?=.*percent).*(chang|grow|grew|increas|decreas|rise|rose|f[ae]ll|drop)", "", _turn(
        ["What was the old rent? 58", "What is the new rent? 73"],
        "By what percentage did it change?", "(73 - 58) / 58 * 100")),
    ("percent|share of|proportion", "", _turn(
        ["How many birds are there? 58", "How many are ducks? 23"],
        "What percentage of the birds are ducks?", "23 / 58 * 100")),
    (r"\bper\b|each .*(get|pay|receiv)|split|divid|equally|\bratio\b|how many (times|.* (can|need))|half", "", _turn(
        ["How many hens are there? 23", "How many eggs were laid? 92"], "How many eggs is that per hen?", "92 / 23")),
    (r"average|\bmean\b", "", _turn(_BIRDS, "What is the average of the two?", "avg(58, 23)")),
    (r"differen|\bmore\b|fewer|\bless\b|left|remain|exceed|\bgap\b|minus|subtract|profit|er than", "", _turn(
        _BIRDS, "How many more hens than ducks are there?", "58 - 23")),
    ("", r"\b(per|each|every|apiece)\b", _turn(
        [_BIRDS[0], "What does feed cost? Feed costs 2.30 per hen."],
        "What is the total cost of feed for all of them?", "58 * 2.30")),
    (r"total|\bsum\b|\badd|together|combined|in all|both|plus", "", _turn(
        _BIRDS, "How many birds are there in total?", "58 + 23")),
    ("", "", _turn([_BIRDS[0], "What does a cage cost? 17"], "What would cages for all of them cost?", "58 * 17")),
]
# fmt: on


def demonstrations(focus: Focus, operands: list[str]) -> list[Demonstration]:
    """The turns most like this goal, the nearest last."""
    goal = focus.goal.lower()
    given = " ".join(" ".join([*focus.facts, goal, *operands]).lower().split())
    alike = [turn for asks, holds, turn in _TURNS if re.search(asks, goal) and re.search(holds, given)]
    return alike[:_SHOWN][::-1]
