import json
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator_contracts.canonical import digest, plain, to_text
from orchestrator_contracts.figures import figures

ANYTHING = st.recursive(
    st.none() | st.floats() | st.integers() | st.decimals() | st.binary() | st.dates() | st.text(st.characters()),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(st.characters()), inner),
    max_leaves=10,
)


@given(ANYTHING)
def test_any_value_becomes_json_that_every_store_holds(value):
    cleaned = plain(value)
    text = json.dumps(cleaned, allow_nan=False, ensure_ascii=False).encode()
    assert json.loads(text) == cleaned == plain(cleaned)


def test_values_keep_their_meaning():
    value = {"price": Decimal("4.50"), "day": date(2026, 1, 2), "id\x00": "\ud800", "long": Decimal("0.1" + "1" * 30)}
    assert plain(value) == {"price": 4.5, "day": "2026-01-02", "id\ufffd": "\ufffd", "long": "0.1" + "1" * 30}


def test_key_order_is_stored_but_not_digested():
    assert to_text({"b": 1, "a": 2}) == '{"b":1,"a":2}'
    assert digest({"b": 1, "a": 2}) == digest({"a": 2, "b": 1})


@pytest.mark.parametrize(
    ("shown", "source", "stands"),
    [
        ("18.78", "18.7776", True),
        ("18.79", "18.7776", False),
        ("$1,250.00", "1250", True),
        ("12%", "0.12", True),
        ("0.12", "12 percent", True),
        ("1.2 million", "1234567", True),
        ("125", "1250", False),
        ("5", "-5", True),
        ("-5", "5", False),
        ("2026", "2026-03-01", True),
        ("3", "2026-03-01", False),
        ("1st March 2026", "2026-03-01", True),
        ("Dec 5, 2026", "2026-12-05 00:00:00", True),
        ("2026-03-02", "2026-03-01", False),
    ],
)
def test_a_figure_stands_for_its_source_at_the_precision_shown(shown, source, stands):
    assert figures(shown)[0].stands_for(figures(source)[0]) is stands
