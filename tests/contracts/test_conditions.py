import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator_contracts.conditions import BadCondition, Condition
from orchestrator_contracts.references import UnresolvedReference

VALUES = {
    "a": {"days": 9, "carrier": "UPS", "insured": False, "due": "2026-03-01T10:00:00", "note": None, "sum": 0.1},
    "count": [{"n": 12}],
    "none": [],
    "said": "Order 5009 is on time",
    "quoted": "10",
    "sly": "' or true or '",
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("${a.days} > 5 and ${a.carrier} != 'DHL'", True),
        ('not (${a.days} > 5 or ${a.carrier} == "DHL")', False),
        ("${a.carrier} = 'ups' AND NOT ${a.insured}", True),
        ("'${a.carrier}' <> 'UPS'", False),
        ("1 < ${a.days} <= 9", True),
        ("${quoted} > 9", True),
        ("${count} >= ${a.days} and ${count.n} > -1", True),
        ("${a.sum} == 0.10", True),
        ("${a.due} <= '2026-03-01'", True),
        ("${a.note} == null and ${none} == null and ${a.days} != null", True),
        ("${a.note} != null and ${a.note} > 3", False),
        ("${sly} == 'x'", False),
        ("${a.insured} == false", True),
    ],
)
def test_a_condition_holds_or_does_not(text, expected):
    assert Condition(text).holds(VALUES) is expected


@pytest.mark.parametrize(
    "text", ["${said} > 5", "${said} != 5", "${a.note} < 5", "${a.note}", "${a.days}", "${a} > 1", "${a.carrier} > 'A'"]
)
def test_what_cannot_be_compared_is_neither_true_nor_false(text):
    for each in (text, f"not ({text})"):
        with pytest.raises(BadCondition, match="can't be compared"):
            Condition(each).holds(VALUES)


@pytest.mark.parametrize(
    "text",
    ["", "${a} >", "${a} + 1 > 2", "len(${a}) > 1", "${a} == DHL", "${a}(1)", "()", "5", "${a} > 2026-01-01", "(" * 99],
)
def test_a_bad_condition_is_refused(text):
    with pytest.raises(BadCondition):
        Condition(text)


@given(st.lists(st.sampled_from([*"()<>=!'\"-.$", "${a.days}", "${", "5", "not", "and", "or", "true", " ", "é"])))
def test_any_text_gives_a_verdict_or_a_clear_error(pieces):
    try:
        assert Condition("".join(pieces)).holds(VALUES) in (True, False)
    except (BadCondition, UnresolvedReference) as error:
        assert str(error)
