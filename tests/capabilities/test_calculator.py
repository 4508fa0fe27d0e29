from contextlib import suppress
from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator_capabilities.calculator import calculate, calculator_capabilities
from orchestrator_capabilities.capability import Context
from orchestrator_contracts.calls import Source
from orchestrator_contracts.errors import CapabilityError

CONTEXT = Context("run", "task", "key", datetime(2024, 2, 28, 23, 30, tzinfo=timezone(timedelta(hours=-8))))
(CALCULATOR,) = calculator_capabilities()


async def test_cites_its_expression():
    output = await CALCULATOR.invoke(CALCULATOR.check({"expression": "41 * 4.50"}), CONTEXT)
    assert (output.value, output.sources) == (184.5, [Source(name="calculate", excerpt="41 * 4.50")])


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("0.1 + 0.2", 0.3),
        ("1 / 3 * 3", 1),
        ("2 + 3 * (4 - 1) - 1", 10),
        ("-2 ** 2 + 2 ^ 3 ^ 2 + 2 ** -1", 508.5),
        ("17 // 5 + 17 mod 5", 5),
        ("80 * 15%", 12),
        ("15 percent of 80", 12),
        ("80 * (1 - 15% - 5%)", 64),
        ("12% + 5%", 0.17),
        ("round(2.675, 2) + round(2.5) + round(1250, -2)", 1305.68),
        ("round(-2.5)", -3),
        ("abs(-3) + floor(2.7) + ceil(2.1)", 8),
        ("min(3, 1) + max(3,10) + SUM(1, 2, 3) + avg(1, 2)", 18.5),
        ("sqrt(2.25) + 27 ** (1/3)", 4.5),
        ("$1,250.50 × 2 ÷ 4 − 1", 624.25),
        ("max((1,250), 3)", 1250),
        ("1.5e3 + .5", 1500.5),
        ("2 ** 70", 1180591620717411303424),
        ("12345678901234567890 + 0.01", "12345678901234567890.01"),
        ("round(1000 * (1 + 5% / 365) ** 3650, 2)", 1648.66),
        ("2024-03-01 - 2024-01-15", 46),
        ("2024-03-01-2024-01-15", 46),
        ("(2024-03-11 - 2024-01-15) / 7", 8),
        ("2024-01-31 + 1 month", "2024-02-29"),
        ("2024-02-29 - 1 year + 2 weeks", "2023-03-14"),
        ("2024-03-01 + (2 * 2) working days", "2024-03-07"),
        ("today + 1 day", "2024-02-29"),
        ("weekday(today())", "Wednesday"),
        ("working_days(2024-03-01, 2024-03-11)", 6),
    ],
)
def test_exact_values(expression, value):
    output = calculate(expression, CONTEXT)
    assert (output.value, type(output.value), output.note) == (value, type(value), "")


@pytest.mark.parametrize(
    ("expression", "value", "places"),
    [("2 / 3", 0.666666666667, 12), ("sqrt(2)", 1.41421356237, 11), ("1e12 / 3", 333333333333.33, 2)],
)
def test_rounding_is_stated(expression, value, places):
    output = calculate(expression, CONTEXT)
    assert (output.value, output.note) == (value, f"Rounded to {places} decimal places.")


@pytest.mark.parametrize(
    ("expression", "advice"),
    [
        ("80 - 15%", r"X \* \(1 - P%\)"),
        ("10 % 3", "X mod Y"),
        ("3,40 * 2", "decimals with a point"),
        ("max(1,250)", "one number or several"),
        ("$5 + €5", "mixes currencies"),
        ("1 250", "between numbers"),
        ("price * 2", "Unexpected 'price'"),
        ("(1 + 2", "ends too soon"),
        ("", "ends too soon"),
        ("1 / (2 - 2)", "Division by zero"),
        ("sqrt(-1)", "no root"),
        ("round(1, 0.5)", "whole number of places"),
        ("abs(1, 2)", r"abs\(x\)"),
        ("9**9**9", "out of range"),
        ("0.5 ** 1e90", "out of range"),
        ("1e999", "out of range"),
        ("(" * 40 + "1" + ")" * 40, "nests"),
        ("-" * 900 + "1", "nests"),
        ("1+" * 600 + "1", "longer than"),
        ("2024-02-30 - 2024-01-01", "not a real date"),
        ("2024-3-1 - 2024-1-15", "YYYY-MM-DD"),
        ("01/03/2024 - 15/01/24", "YYYY-MM-DD"),
        ("2024-03-01 + 30", r"DATE \+ N days"),
        ("2024-03-01 + 1.5 months", "whole number"),
        ("2024-03-01 + 1e30 working days", "outside the years"),
        ("30 days", "needs a date"),
    ],
)
def test_refusals_say_how_to_mend(expression, advice):
    with pytest.raises(CapabilityError, match=advice):
        calculate(expression, CONTEXT)


PIECES = "0 7 2.5 1e99 1,000 2024-01-31 today + - * / // ** mod % ( ) , days years round( sqrt( avg( weekday( é ²"


@given(st.lists(st.sampled_from([*PIECES.split(), " "]), max_size=8).map("".join) | st.text())
def test_any_text_gives_a_value_or_a_refusal(expression):
    with suppress(CapabilityError):
        assert isinstance(calculate(expression, CONTEXT).value, int | float | str)


@pytest.mark.parametrize(
    ("expression", "operands"),
    [
        ("1250", ["1250"]),
        ("round($1,250.50 * (1 - 18 %), 2) + 3", ["1250.50", "1", "18%", "3"]),
        ("2024-01-15 + 30 days - today", ["2024-01-15", "30"]),
    ],
)
def test_operands(expression, operands):
    assert calculate(expression, CONTEXT).operands == operands


@pytest.mark.parametrize(
    ("template", "text", "value"),
    [
        ("{} ** 2", "-3", 9),
        ("max({}, 2)", "$1,250", 1250),
        ("200 * {}", "The discount is 12 percent.", 24),
        ("200 * {}%", "12", 24),
        ("{} / 1000", "1.5 million", 1500),
        ("{} + 1 day", "2024-01-15 00:00:00", "2024-01-16"),
    ],
)
def test_an_earlier_result_is_one_operand(template, text, value):
    assert calculate(template.format(CALCULATOR.embed("", text)), CONTEXT).value == value


@pytest.mark.parametrize("text", ["1) + (2", "3.10 here and 5.20 abroad", "unknown", "[1,250]"])
def test_other_text_is_no_operand(text):
    with pytest.raises(CapabilityError, match="one number or date"):
        CALCULATOR.embed("2 * ", text)
