import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator_capabilities.text.sentences import sentences


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It costs 3.40 euros. Is that much? No!", ["It costs 3.40 euros.", "Is that much?", "No!"]),
        ("Ask a porter, e.g. Dr. J. Ruiz. He knows.", ["Ask a porter, e.g. Dr. J. Ruiz.", "He knows."]),
        (
            "Use furnace no. 1 first. The answer is no. Stop.",
            ["Use furnace no. 1 first.", "The answer is no.", "Stop."],
        ),
        ('She said "stop." We did.', ['She said "stop."', "We did."]),
        ("Returns take\r\n  45 days. Fees\r\napply.", ["Returns take 45 days.", "Fees apply."]),
        ("The limit is\n30. More is refused.", ["The limit is 30.", "More is refused."]),
        ("Steps:\n1. Pack the\n   box\n2. Weigh it\n- Send it", ["Steps:", "Pack the box", "Weigh it", "Send it"]),
        ("| Area | Fee |\n|---|--:|\n| Asia. Far | 9.80 |", ["| Area | Fee |", "| Asia. Far | 9.80 |"]),
        ("Area\tFee\nAsia\t9.80", ["Area Fee", "Asia 9.80"]),
        ("Delivery: 4.50\nReturns: 30 days", ["Delivery: 4.50", "Returns: 30 days"]),
        ("# Fees\nNone apply\n\n---\n\n> Quoted", ["Fees", "None apply", "Quoted"]),
        ("手续费是1.75元。他说：“可以！”真的吗？", ["手续费是1.75元。", "他说：“可以！”", "真的吗？"]),
        (" \n\n", []),
    ],
)
def test_splits(text, expected):
    assert sentences(text) == expected


@given(st.text("aB1.!。|-#>:” \t\r\n"))
def test_every_piece_is_verbatim_and_no_word_is_lost(text):
    pieces = sentences(text)
    assert all(piece and piece in " ".join(text.split()) for piece in pieces)
    assert "".join(pieces).count("a") == text.count("a")
