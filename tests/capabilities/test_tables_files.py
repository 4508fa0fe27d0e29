"""Files as people save them give the clean file's values, or a message that names the cause."""

import pytest

from orchestrator_capabilities.files.folder import read_folder
from orchestrator_capabilities.tables import Tables

CLEAN = "item,sold,amount,zip\nCafé,2024-01-05,1234.5,01234\nRug,2024-03-28,-80.25,20095\n"
ROWS = [
    {"item": "Café", "sold": "2024-01-05", "amount": 1234.5, "zip": "01234"},
    {"item": "Rug", "sold": "2024-03-28", "amount": -80.25, "zip": "20095"},
]


@pytest.fixture
def load(tmp_path):
    async def load(text, encoding="utf-8"):
        (tmp_path / "files").mkdir()
        (tmp_path / "files/t.csv").write_bytes(text.encode(encoding))
        tables = Tables(read_folder(tmp_path / "files").files, tmp_path / "cache")
        problems = " ".join(tables.problems())
        output = (
            await tables.capabilities()[0].invoke({"query": "FROM t"}, None) if "t" in tables._open().tables else None
        )
        tables.close()
        return output and output.value, problems

    return load


def swapped(*pairs):
    text = CLEAN
    for old, new in pairs:
        text = text.replace(old, new)
    return text


@pytest.mark.parametrize(
    "text",
    [
        swapped((",", "\t"), ("\n", "\r\n")),
        "sep=;\n" + swapped((",", ";"), ("1234.5", "1.234,50 €"), ("-80.25", "80,25- €")),
        swapped((",", "|"), ("1234.5", "1\u00a0234,50"), ("-80.25", "−80,25")),
        swapped(("1234.5", '"$1,234.50"'), ("-80.25", "($80.25)")),
        "Sales report,,,\nExported,2024-04-01\n\n" + swapped(("Rug", ",,,\n\n  \nRug")),
        swapped((",", " , "), ("\n", ",\n")),
        swapped(("2024-01-05", "05/01/2024"), ("2024-03-28", "28/03/2024")),
        swapped(("2024-01-05", "1/5/24"), ("2024-03-28", "3/28/24")),
        swapped(("2024-01-05", "05.01.2024"), ("2024-03-28", "2024/3/28")),
        swapped(("2024-01-05", "5-Jan-24"), ("2024-03-28", '"March 28th, 2024"')),
        CLEAN + CLEAN.splitlines()[0],
    ],
)
async def test_other_spellings_give_the_same_rows(load, text):
    assert await load(text) == (ROWS, "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
async def test_encodings(load, encoding):
    rows, problems = await load(swapped(("1234.5", "€1234.5")), encoding)
    assert rows == ROWS
    assert ("cp1252" in problems) == (encoding == "cp1252")


async def test_chinese_windows_file(load):
    assert (await load("产品,金额\n台灯,12元\n", "gbk"))[0] == [{"产品": "台灯", "金额": 12}]


@pytest.mark.parametrize(
    ("text", "values", "message"),
    [
        ("k,v\na,01/02/2024\n", ["01/02/2024"], "line 2: '01/02/2024' in v could be day first or month first"),
        ("k,v\n13/02/2024,01/02/2024\n", ["2024-02-01"], ""),
        ("k;v\na;7\nb;1.234\n", ["7", "1.234"], "line 3: '1.234' in v could hold decimals or thousands"),
        ("k;v\n0,5;1.234\n", [1234], ""),
        ("k,v\na,1.234\n", [1.234], "is read with '.' as the decimal mark"),
        ("k,v\na,1\nb,n/a\nc,\n", [1, None, None], ""),
        ("k,v\na,1\nb,2\n\nc,about 3\n", ["1", "2", "about 3"], "line 5: 'about 3' in v is not a number"),
        ("k,v\na,$1\nb,€2\n", ["$1", "€2"], "line 3: '€2' in v is not in $"),
        ("k,v\na,1\nb,2\nTotal,3\n", [1, 2], "line 4 ('Total, 3') is left out as a total"),
        ("j,k,v\na,b,1\nc,,\n,,\nSource: ERP,,\nDraft,,\n", [1, None], "line 5 ('Source: ERP') is left out as a note"),
        ("k,v\na,2024-01-05T01:00:00+02:00\n", ["2024-01-04T23:00:00"], ""),
        ("k,v\na,1.2.10\n", ["1.2.10"], ""),
        ("v\nNA\nDE\n", ["NA", "DE"], ""),
        ("k,due_date\na,45296\n", [45296], "a spreadsheet's dates"),
        ("a,1\nb,2\n", [1, 2], "line 1 ('a, 1') looks like data"),
        ("k,v\na,1\nb,1,5\nc,2\n", None, "line 3 ('b, 1, 5') has 3 cells"),
        ('k,v\na,"1\nb,2\n', None, "line 2: a quote is never closed"),
        ("PK\3\4\0\0", None, "not text"),
    ],
)
async def test_doubtful_cells_are_settled_or_named(load, text, values, message):
    rows, problems = await load(text)
    assert (rows and [list(row.values())[-1] for row in rows]) == values
    assert message in problems if message else not problems


async def test_a_late_cell_still_decides_the_type(load):
    rows, problems = await load("k,v\n" + "a,1\n" * 900 + "b,2.5\n")
    assert (rows[-1]["v"], problems) == (2.5, "")
