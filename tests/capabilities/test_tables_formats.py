"""Workbooks, Parquet and JSON lines, written by the libraries that users' files come from."""

import json
import zipfile
from contextlib import closing
from datetime import date, datetime

import duckdb
import openpyxl
import pytest

from orchestrator_capabilities.files.folder import read_folder
from orchestrator_capabilities.tables import Tables
from orchestrator_capabilities.tables.readers import records, workbook
from orchestrator_contracts.errors import CapabilityError


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "files").mkdir()
    return tmp_path / "files"


async def ask(folder, query="FROM sales"):
    with closing(Tables(read_folder(folder).files, folder.parent / "cache")) as tables:
        return (await tables.capabilities()[0].invoke({"query": query}, None)).value, tables.problems()


def book(**sheets):
    made = openpyxl.Workbook()
    made.remove(made.active)
    for name, rows in sheets.items():
        sheet = made.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return made


def write_parquet(path, query):
    with duckdb.connect() as database:
        database.sql(query).write_parquet(str(path))


async def test_a_sheet_is_laid_out_and_typed_like_a_csv_file(folder):
    made = book(
        Sheet1=[
            [],
            [None, "Sales report"],
            [None, " item ", "sold", "at", "kg", "typed", "zip", "share", "paid"],
            [None, "台灯 ", date(2024, 2, 1), datetime(2024, 2, 1, 9, 30), 1.234, "1.234,50", "01234", 0.05, True],
            [],
            [None, "Rug", date(2024, 3, 4), datetime(2024, 3, 4), 0.1 + 0.2, "80", "20095", 1, False],
            [None, "Total", None, None, 1.534],
        ],
        Sheet2=[],
    )
    made["Sheet1"]["H4"].number_format = "0%"
    made.save(folder / "sales.xlsx")
    rows, problems = await ask(folder)
    assert list(rows[0]) == ["item", "sold", "at", "kg", "typed", "zip", "share", "paid"]
    assert [list(row.values()) for row in rows] == [
        ["台灯", "2024-02-01", "2024-02-01T09:30:00", 1.234, 1234.5, "01234", 0.05, "TRUE"],
        ["Rug", "2024-03-04", "2024-03-04T00:00:00", 0.3, 80, "20095", 1, "FALSE"],
    ]
    assert problems == [
        "sales.xlsx: row 7 ('Total, 1.5340') is left out as a total, and kept in sales_totals."
        " If it is data, give it another label."
    ]


async def test_each_visible_sheet_is_a_table(folder):
    made = book(Orders=[["id", "n"], [1, 5]], 客户=[["id", "name"], [1, "王"]], Lists=[["x"], [1]])
    made["Lists"].sheet_state = "hidden"
    made.save(folder / "shop.xlsx")
    assert await ask(folder, "SELECT name, n FROM orders JOIN 客户 USING (id)") == ([{"name": "王", "n": 5}], [])
    with pytest.raises(CapabilityError, match="no table"):
        await ask(folder, "FROM Lists")


@pytest.mark.parametrize(
    ("cells", "values", "message"),
    [
        ([1, "#DIV/0!", "#N/A"], [1, None, None], "cell B3 and 1 more: an error"),
        ([1, "=B2*2"], [1, None], "cell B3: an error or a formula with no saved result"),
        ([1.5, "2", " 1,200.25 "], [1.5, 2, 1200.25], ""),
        ([0.05, "7%"], ["0.05", "7%"], "row 2: '0.05' in v could be a fraction"),
        ([1, 2, "soon"], [1, 2, None], "row 4: 'soon' in v is not a number"),
    ],
)
async def test_odd_cells_are_settled_or_named(folder, cells, values, message):
    book(S=[["k", "v"], *(["a", cell] for cell in cells)]).save(folder / "sales.xlsx")
    rows, problems = await ask(folder)
    assert [row["v"] for row in rows] == values
    assert message in problems[0] if message else not problems


async def test_a_label_merged_downwards_counts_for_each_row_and_a_figure_once(folder):
    made = book(S=[[None, "region", "n", "fee"], [None, "North", 1, 9], [None, None, 2], [None, None, 4, 1]])
    made["S"].merge_cells("B2:B3")
    made["S"].merge_cells("D2:D3")
    made.save(folder / "sales.xlsx")
    rows, _ = await ask(folder)
    assert [tuple(row.values()) for row in rows] == [("North", 1, 9), ("North", 2, None), (None, 4, 1)]


async def test_parquet_keeps_its_values(folder):
    write_parquet(
        folder / "sales.parquet",
        "SELECT 1.234 AS kg, DATE '2024-02-01' AS sold, TIMESTAMPTZ '2024-02-01 01:00:00+02' AS seen, '007' AS code,"
        " {'name': '王', 'age': 30} AS buyer, [1, 2] AS sizes, 'nan'::DOUBLE AS gap, 9007199254740993 AS id",
    )
    row = {"kg": 1.234, "sold": "2024-02-01", "seen": "2024-01-31T23:00:00", "code": "007", "buyer_name": "王"}
    assert await ask(folder) == ([row | {"buyer_age": 30, "sizes": "[1, 2]", "gap": "nan", "id": 2**53 + 1}], [])


async def test_a_parquet_name_is_not_a_pattern(folder, tmp_path):
    write_parquet(tmp_path / "secret.parquet", "SELECT 2 AS n")
    (folder / "sales1.parquet").symlink_to(tmp_path / "secret.parquet")
    write_parquet(folder / "sales*.parquet", "SELECT 1 AS n")
    assert await ask(folder) == ([{"n": 1}], [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_json_lines_may_nest_and_differ(folder, encoding):
    lines = [{"n": 1, "to": {"city": "北京"}, "tags": ["a", "é"]}, {"n": "2.5", "to": None, "tags": [], "paid": True}]
    text = "\r\n\r\n".join(json.dumps(line, ensure_ascii=False) for line in lines)
    (folder / "sales.jsonl").write_bytes(text.encode(encoding))
    assert await ask(folder) == (
        [
            {"n": 1, "to_city": "北京", "tags": '["a", "é"]', "paid": None},
            {"n": 2.5, "to_city": None, "tags": "[]", "paid": "true"},
        ],
        [],
    )
    query = "SELECT sum(n) AS n FROM sales WHERE list_contains(tags::JSON::TEXT[], 'é')"
    assert (await ask(folder, query))[0] == [{"n": 1}]


async def test_unreadable_files_are_named_and_spare_the_rest(folder, monkeypatch, capfd):
    monkeypatch.setattr(workbook, "MAX_MEGABYTES", 1)
    monkeypatch.setattr(records, "MAX_PARQUET_ROWS", 10)
    made = book(S=[["n"], [1]])
    for name in ("sales.xlsx", "inflated.xlsx"):
        made.save(folder / name)
    with zipfile.ZipFile(folder / "inflated.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding.xml", " " * 2**21)
    made["S"]["XFD1048576"] = "stray"
    made.save(folder / "stray.xlsx")
    book(S=[]).save(folder / "empty.xlsx")
    write_parquet(folder / "long.parquet", "FROM range(11)")
    written = {
        "cut.xlsx": ((folder / "sales.xlsx").read_bytes()[:900], "is not an Excel workbook"),
        "text.xlsx": (b"a,b\n1,2\n", "is not an Excel workbook"),
        "locked.xlsx": (b"\xd0\xcf\x11\xe0" + bytes(600), "password"),
        "workbook.csv": ((folder / "sales.xlsx").read_bytes(), "not text"),
        "cut.parquet": ((folder / "long.parquet").read_bytes()[:-9], "is not a Parquet file"),
        "cut.jsonl": (b'{"a": 1}\n{"a": ', "line 2 is not a whole JSON object"),
        "list.jsonl": (b"[1]", "line 1 is not a whole JSON object"),
        "wide.jsonl": (json.dumps(dict.fromkeys(range(1001))).encode(), "more than 1,000 fields"),
    }
    for name, (content, _) in written.items():
        (folder / name).write_bytes(content)
    causes = {name: cause for name, (_, cause) in written.items()}
    causes |= {"inflated.xlsx": "more than 1 MB", "stray.xlsx": "XFD1048576", "empty.xlsx": "is empty"}
    causes |= {"long.parquet": "more than 10 rows"}
    rows, problems = await ask(folder)
    named = dict(problem.split(": ", 1) for problem in problems)
    assert (rows, named.keys()) == ([{"n": 1}], causes.keys())
    assert {name: named[name] for name, cause in causes.items() if cause not in named[name]} == {}
    assert str(folder.parent) not in "".join(problems)
    assert capfd.readouterr().err == ""
