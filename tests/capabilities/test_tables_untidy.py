"""Totals, notes, second tables and mixed columns give the right value, or a refusal that names the cause."""

import json
import random
import sqlite3
import zipfile
from contextlib import closing
from datetime import timedelta

import pytest

from orchestrator_capabilities.files.folder import read_folder
from orchestrator_capabilities.tables import Tables
from orchestrator_capabilities.tables.readers.header import Row
from orchestrator_capabilities.tables.readers.layout import find_tables
from orchestrator_contracts.errors import CapabilityError
from tests.capabilities.test_tables_formats import ask, book, write_parquet

SUM = "SELECT sum(amount) FROM sales"
COUNT = "SELECT count(*) FROM sales"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "files").mkdir()
    return tmp_path / "files"


@pytest.fixture(params=["csv", "xlsx"])
def write(request, folder):
    """Rows are parted by bars and cells by tabs or commas. A workbook gets plain whole numbers as numbers."""

    def write(text):
        rows = [line.split("\t" if "\t" in text else ",") for line in text.split("|")]
        if request.param == "csv":
            (folder / "sales.csv").write_text("\n".join(",".join(f'"{cell}"' for cell in row) for row in rows))
        else:
            cells = [[int(c) if c.isdigit() and c[0] != "0" else c or None for c in row] for row in rows]
            book(Sheet1=cells).save(folder / "sales.xlsx")

    return write


async def values(folder, query):
    return [cell for row in (await ask(folder, query))[0] for cell in row.values()]


@pytest.mark.parametrize(
    ("text", "total"),
    [
        ("item,amount|a,100|b,200|,300", 300),
        ("item,currency,amount|a,EUR,100|b,EUR,200|Total,EUR,300", 300),
        ("item,amount|甲,100元|乙,200元|合计,300元", 300),
        ("item,amount,note|a,100,x|b,200,y|Total,300,-", 300),
        ("item,amount|a,100|b,200|Total sales,300", 300),
        ("item,amount|Total,300|a,100|b,200", 300),
        ("item,amount|a,100|b,200|North total,300|c,50|South total,50|Grand total,350", 350),
        ("item,amount|a,100|b,200|Subtotal,300||c,50|d,60|Subtotal,110|Total,410", 410),
        ("item,amount|a,1017|b,2206|Samtals,3223|c,5", 3228),
        ("id,item,amount|7,a,100|8,b,200|Samtals,,300", 300),
        ("item,amount,price|a,100,5|b,200,7|Total,300,6|Source: the ledger,,", 300),
        ("rep,amount|Ann,100|Bob,250|Cy,410|Total,760|Average,253.33", 760),
        ("rep,amount|Ann,300|Bob,|Cy,401|Di,200|Average,300", 901),
        ("item,amount|a,100|b,200|c,50|Grand total,300", 350),
        ("item,amount|a,33.3|b,33.3|c,33.3|Total,100", 99.9),
        ("item,amount|a,875|b,7|Total gross,882|Less allowance,20|Total net,862", 902),
    ],
)
async def test_a_total_row_is_kept_apart(folder, write, text, total):
    write(text)
    rows, problems = await ask(folder, SUM)
    assert list(rows[0].values()) == [total]
    assert "left out as a total, and kept in sales_totals" in problems[0]
    assert (await values(folder, "SELECT max(amount) FROM sales_totals"))[0] >= 300 or total < 300


@pytest.mark.parametrize(
    ("text", "query", "expected"),
    [
        # Rows that only look like totals
        ("company,amount|Shell,100|Total,150|BP,200", SUM, [450]),
        ("company,amount|Shell,100|Total,100|BP,200", SUM, [400]),
        ("company,amount|Total,150|Shell,100|BP,200", "SELECT company FROM sales", ["Total", "Shell", "BP"]),
        ("company,amount|Shell,100|BP,200|Total,150", SUM, [450]),
        ("company,country,amount|Shell,UK,100|BP,UK,200|Total,France,150", SUM, [450]),
        ("item,amount|a,100|b,200|c,300", SUM, [600]),
        ("id,amount,product|1,100,p|2,200,q|3,300,", SUM, [600]),
        ("day,what,amount|2024-01-01,bill,120.55|2024-01-02,bill,80.20|2024-01-03,paid,200.75", COUNT, [3]),
        ("region,town,amount|North,a,100|,b,200|,c,300", SUM, [600]),
        ("name,amount|Ann,45250|Bob,0|Cy,45250", COUNT, [3]),
        ("item,amount|Laptop,1299.99|Mouse,25|Refund,-25|Laptop,1299.99", COUNT, [4]),
        ("item,amount|Desk,120.55|Lamp,80.20|Payment,-200.75", COUNT, [3]),
        ("film,amount|Alien,4|Total Recall,4|Heat,5", COUNT, [3]),
        ("id,subject,amount|1,Login,2|2,Slow,1|3,Wrong total on invoice,3|4,Crash,9", COUNT, [4]),
        ("rating,amount|Good,30|Poor,10|Average,25", SUM, [65]),
        ("user,role|admin,all|user,read", "SELECT role FROM sales", ["all", "read"]),
        ("Name,Team,Town,Owner|Ann,x,Rome,Owner|Bob,y,Oslo,Renter", COUNT, [2]),
        ("# of items,name|3,a|4,b", "SELECT sum(of_items) FROM sales", [7]),
        ("task,x,y|Ship,1,2|Write the notes for the new version,,|Test,3,4", COUNT, [3]),
        ("task,x,y|Ship,1,2|Test,3,4|Move,,|Note: provisional,,", COUNT, [3]),
        # Notes, units and headers
        ("id,item,amount,price|,,-,-|1,a,100,2|2,b,200,3", COUNT, [2]),
        ("id,item,amount,price|,,kg,EUR|1,a,100,2|2,b,200,3", "SELECT count(*), sum(amount) FROM sales", [2, 300]),
        ("Ann,Sales|Bob,Support|Cy,Sales", COUNT, [3]),
        ("plum,red|kiwi,green|cherry,red", COUNT, [3]),
        ("Name,Team|Ann,Sales|Bob,Support|Cy,Legal", COUNT, [3]),
        ("City,Country|Rome,Italy|Oslo,Norway", COUNT, [2]),
        ("Ann,ann@example.com|Bob,bob@example.com|Cy,cy@example.com", COUNT, [3]),
        ("state,amount,share|Ohio,1,2|Utah,3,4|Note: provisional,,", COUNT, [2]),
        ("state,amount,share|Ohio,1,2|Utah,3,4|Iowa,,", COUNT, [3]),
        ("name,x,y|Ann,,|Bob,1,2|Cy,,|Di,3,5", COUNT, [4]),
        ("issue,x,y|Bug: slow,1,2|Bug: crash,,", COUNT, [2]),
        ("Sales||amount|100|200", SUM, [300]),
        ("item,amount,price|a,1,2|b,3,4||c,n/a,soon|d,5,6", SUM, [9]),
        ("Prepared by HR,,Draft|name,team,age|Ann,x,30|Bob,y,40", "SELECT sum(age) FROM sales", [70]),
        ("Prepared by HR,,Draft|name,team,city|Ann,x,Rome|Bob,y,Oslo", "SELECT name FROM sales", ["Ann", "Bob"]),
        ("Report,Sales|By,Ann||item,unit,amount|a,x,100|b,y,200", SUM, [300]),
        ("Rows,2|item,unit,amount|a,x,100|b,y,200", SUM, [300]),
        ("Lots,,,|at,the,,top|name,job,age,town|Ann,x,30,a|Bob,y,40,b|Some,,,|,,more words,", COUNT, [2]),
        (",Budget,,Actual,|team,Q1,Q2,Q1,Q2|a,1,2,3,4|b,5,6,7,9", "SELECT sum(Actual_Q2) FROM sales", [13]),
        ("item,amount|a,100|b,200||item,amount|c,50", SUM, [350]),
        ("item,amount||a,100||b,pending||c,50", SUM, [150]),
        # Cells
        ("item,amount|a,05|b,100|c,20", "SELECT max(amount) FROM sales", [100]),
        ("item,amount|a,007|b,7|c,1000", "SELECT amount FROM sales", ["007", "7", "1000"]),
        ("item,amount|a,900|b,1200|c,pending", "SELECT max(amount), max(amount_text) FROM sales", [1200, "pending"]),
        ("size,amount|S,1|M,1|38,1|40,1|42,1", f"{SUM} WHERE size = 'M'", [1]),
        ("item,amount|a,1|b,2|c,#DIV/0!", SUM, [3]),
        ("flat,amount|12,1|12 A,2", "SELECT count(DISTINCT flat) FROM sales", [2]),
        ("item,amount|a,2 kg|b,3 kg", SUM, [5]),
        ("item,amount|a,SEK 2|b,SEK 3", SUM, [5]),
        ("item,Spent to date|a,41000|b,42000", "SELECT sum(Spent_to_date) FROM sales", [83000]),
        ("name,born|a,15/03/55|b,01/02/03", "SELECT year(born) FROM sales", [1955, 2003]),
        ("name,born|a,15/03/45", "SELECT born FROM sales", ["15/03/45"]),
        ("name,sold|a,3. März 2024|b,4 août 2024", "SELECT sold FROM sales", ["2024-03-03", "2024-08-04"]),
        ("k,sold|a,2024-03-31T20:00:00-07:00", "SELECT month(sold), sold_utc FROM sales", [3, "2024-04-01T03:00:00"]),
        ("region,amount|North,1|north,2|NORTH,4|South,8", f"{SUM} WHERE region = 'North'", [7]),
        ("region,amount|North,1|north,2|NORTH,4|South,8", f"{SUM} GROUP BY region ORDER BY 1", [7, 8]),
        ("region,amount|North,1|North,2|South,8", f"{SUM} WHERE region <> 'south'", [3]),
        ("region,amount|North,1|south,2", f"{SUM} WHERE encode(region) = encode(lower(region))", [2]),
        ("token,amount|aB3,1|Ab3,2", f"{SUM} WHERE token = 'aB3'", [1]),
    ],
)
async def test_the_right_value(folder, write, text, query, expected):
    write(text)
    assert await values(folder, query) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("item,amount|a,500.00|b,200.00 CR|c,100.00", "'500.00' in amount is not in CR"),
        ("item,amount|a,2|b,500 g|c,3", "is not in g"),
        ("item,amount|a,1.5 M|b,200000|c,900000", "is not in M"),
        ("item,amount|a,100|b,200|Total,310", "could be a total or data"),
        ("item,amount|a,100|b,200|c,50|Total,300", "could be a total or data"),
        ("item,amount,price|a,1,2|b,3,5|town,staff,desks|c,50,60", "may head a second table"),
        ("item,amount,,town,staff|a,100,,x,1|b,200,,y,5|Total,300,,z,9", "beside another table"),
    ],
)
async def test_a_sum_that_is_in_doubt_is_refused_with_the_cause(folder, write, text, cause):
    write(text)
    with pytest.raises(CapabilityError, match=cause):
        await ask(folder, SUM)


@pytest.mark.parametrize(
    ("second", "cells"),
    [
        ("town,staff|Rome,5|Oslo,7", ["Rome", 5, "Oslo", 7]),
        ("Staff|town,land,staff,desks|Rome,IT,5,1|Oslo,NO,7,2|Bern,CH,1,9", ["Rome", "IT", 5, 1, "Oslo"]),
        ("Last year|item,amount|a,5|b,7", ["a", 5, "b", 7]),
        ("town,manager|Rome,Ann|Oslo,Bob", ["Rome", "Ann", "Oslo", "Bob"]),
        ("town,2023,2024|Rome,5,7", ["Rome", 5, 7]),
    ],
)
async def test_a_second_table_is_a_table(folder, write, second, cells):
    write(f"item,amount|a,100|b,200||{second}")
    rows, problems = await ask(folder, SUM)
    assert list(rows[0].values()) == [300]
    assert "is read as sales_2" in problems[0]
    assert (await values(folder, "FROM sales_2"))[:5] == cells


@pytest.mark.parametrize("cells", ["a,900|b,1200|c,about 5", "a,9:00|b,37:30"])
@pytest.mark.parametrize("query", ["SELECT max(amount) FROM sales", "FROM sales ORDER BY amount DESC LIMIT 1"])
async def test_figures_that_are_read_as_text_are_not_ranked(folder, write, cells, query):
    write(f"item,amount|{cells}")
    with pytest.raises(CapabilityError, match="Text ranks 9 above 10"):
        await ask(folder, query)
    assert len(await values(folder, "SELECT max(amount::TEXT) FROM sales")) == 1


async def test_a_comparison_of_letter_case_is_refused_where_case_is_ignored(folder, write):
    write("region,amount|North,1|south,2")
    with pytest.raises(CapabilityError, match="use encode"):
        await ask(folder, f"{SUM} WHERE region <> lower(region)")
    assert await values(folder, f"{SUM} WHERE lower(region) = 'north'") == [1]


@pytest.mark.parametrize(
    "text",
    [
        "region,amount|North,100|South,200|All regions,300",
        "region,amount|North,100|South,200|overall,300",
        "region,amount|North,120|South,250|Overall,370",
        "region,amount|北区,100|南区,200|东区,400|全部,700",
        "region,currency,amount|North,EUR,1017|South,EUR,2206|Samtals,EUR,3223",
        "region,amount|North,100|South,200|All regions,300||Source: the ledger",
        "region,amount|North,100|South,200|All regions,300||town,staff|Rome,5|Oslo,7",
    ],
)
async def test_a_last_row_that_adds_up_under_an_unknown_label_is_refused(folder, write, text):
    write(text)
    with closing(Tables(read_folder(folder).files, folder.parent / "cache")) as tables:
        assert "could be a total or data, since it is the sum" in tables.problems()[0]
    with pytest.raises(CapabilityError):
        await ask(folder, SUM)


async def test_a_last_row_that_may_add_up_by_chance_is_said(folder, write):
    write("region,amount|North,100|South,200|East,300")
    rows, problems = await ask(folder, SUM)
    assert (list(rows[0].values()), "is counted, though it is the sum" in problems[0]) == ([600], True)


@pytest.mark.parametrize(
    "text",
    [
        "Ann,Sales|Bob,Support|Cy,Legal",
        "apple,red|banana,yellow|kiwi,green",
        "apple|banana|kiwi",
        "Cy,Legal,Rome,Day|Ann,Sales,Oslo,Night|Bob,Legal,Bern,Late",
    ],
)
async def test_a_first_row_that_fits_in_with_the_rest_is_refused(folder, write, text):
    write(text)
    with pytest.raises(CapabilityError, match="could be the header or data"):
        await ask(folder, COUNT)


@pytest.mark.parametrize(
    ("text", "query", "expected"),
    [
        ("region,amount|North,100|South,200|Total,300", SUM, [300]),
        ("region,amount|New York,300|Ohio,100|Utah,200", SUM, [600]),
        ("City_,Country|Oslo,Norway|Rome,Italy", "SELECT City FROM sales", ["Oslo", "Rome"]),
        ("City_|Oslo|Rome", "SELECT City FROM sales", ["Oslo", "Rome"]),
        ("Agent_,Team|Ann,Sales|Bob,Support|Cy,Legal", "SELECT count(Agent) FROM sales", [3]),
    ],
)
async def test_a_refusals_advice_works(folder, write, text, query, expected):
    write(text)
    assert await values(folder, query) == expected


@pytest.mark.parametrize(
    "text", ["Cy,Legal|Ann,Sales|Bob,Support", "kiwi,green|apple,red|banana,yellow", "Cy,Legal|Ann,|Bob,Support"]
)
async def test_a_header_that_looks_like_its_rows_is_said(folder, write, text):
    write(text)
    assert "is read as the header. If it is data" in (await ask(folder, COUNT))[1][0]


@pytest.mark.parametrize(
    ("width", "height", "figures"), [(60, 6, range(21)), (1, 12, [0, 19.99, 1299.99]), (1, 150, [19.99, -19.99, 12.55])]
)
def test_no_row_of_random_figures_is_taken_for_a_total(width, height, figures):
    chance = random.Random(1)
    for _ in range(30):
        cells = [["name", *["amount"] * width]]
        cells += [["item", *map(str, chance.choices(figures, k=width))] for _ in range(height)]
        sheet = next(find_tables((Row(*each) for each in enumerate(cells)), "", "line"))
        assert len(list(sheet.rows)) == height


async def test_a_reports_figures_are_numbers(folder, write):
    write(
        "(in millions)\t\t|\tYear ended June 30,\t|\t2019\t2018|Products:\t\t|Sales\t$  2,380.2\t$1,000.0"
        "|Costs\t(19,911)\t$(238 )|Margin\t40.1 %\t0.5%|Services:\t\t|Sales\t$—\t12.5|* Restated\t\t"
    )
    assert await values(folder, "SELECT * FROM sales WHERE column1 <> 'Margin'") == [
        *("Sales", 2380.2, 1000, "Products:"),
        *("Costs", -19911, -238, "Products:"),
        *("Sales", None, 12.5, "Services:"),
    ]


async def test_totals_and_a_second_table_are_found_far_down(folder):
    rows = "item,2\n" * 2500
    (folder / "sales.csv").write_text(f"k,amount\n{rows}Subtotal,5000\n{rows},10000\n\ntown,staff\n{rows}")
    query = "SELECT sum(amount), (SELECT count(*) FROM sales_totals), (SELECT sum(staff) FROM sales_2) FROM sales"
    assert await values(folder, query) == [10000, 2, 5000]


async def test_versions_do_not_settle_a_semicolon_files_decimal_mark(folder):
    (folder / "sales.csv").write_text("version;amount\n1.5;1.250\n2.5;900\n")
    with pytest.raises(CapabilityError, match="could hold decimals or thousands"):
        await ask(folder, SUM)


async def test_a_wide_file_and_a_long_cell_are_read(folder):
    rows = [[f"c{n}" for n in range(200)], *([f"{row * row + n}.5" for n in range(200)] for row in range(5))]
    (folder / "sales.csv").write_text("\n".join(map(",".join, rows)))
    (folder / "long.csv").write_text(f"id,body\n1,{'x' * 150_000}\n")
    assert await values(folder, "SELECT sum(c199), max(length(body)) FROM sales, long") == [1027.5, 150_000]


async def test_typed_text_stays_text(folder):
    with closing(sqlite3.connect(folder / "shop.db")) as database:
        database.executescript("CREATE TABLE builds (v TEXT); INSERT INTO builds VALUES ('1.1'), ('1.10')")
    lines = [{"v": "1.1", "status": " returned "}, {"v": "1.10", "status": "open"}]
    (folder / "sales.jsonl").write_text("\n".join(map(json.dumps, lines)))
    write_parquet(folder / "sizes.parquet", "SELECT 1.1::FLOAT AS n, {'n': 1.1::FLOAT} AS box, '1.10' AS v")
    assert await values(folder, "SELECT v FROM builds UNION ALL SELECT v FROM sales") == ["1.1", "1.10"] * 2
    assert await values(folder, f"{COUNT} WHERE status = 'returned'") == [1]
    assert await values(folder, "SELECT v FROM sizes WHERE n = 1.1 AND box_n = 1.1") == ["1.10"]


def formatted(folder, *cells):
    made = book(S=[["item", "amount"], *(["a", value] for value, _ in cells)])
    for line, (_, shown) in enumerate(cells, 2):
        made["S"][f"B{line}"].number_format = shown
    made.save(folder / "sales.xlsx")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([(1.2, "0%"), ("15%", "@")], [120, 15]),
        ([(1.2, "0%"), (0.15, "0.0%")], [1.2, 0.15]),
        ([(10, '"$"#,##0'), (-20, '_("$"* #,##0_);[Red]("$"#,##0)'), (5, "[$-409]0")], [10, -20, 5]),
        ([(timedelta(hours=9), "[h]:mm"), (timedelta(hours=37.5), "[h]:mm")], [9, 37.5]),
    ],
)
async def test_number_formats_give_one_scale(folder, cells, expected):
    formatted(folder, *cells)
    assert await values(folder, "SELECT amount FROM sales") == expected


async def test_two_currencies_by_format_are_not_added(folder):
    formatted(folder, (10, '"$"0'), (20, "0 [$€-407]"))
    with pytest.raises(CapabilityError, match=r"'20 €' in amount is not in \$"):
        await ask(folder, SUM)


async def test_a_formula_marks_a_total_under_any_label(folder):
    rows = [["item", "amount", "running"], ["a", 1, "=SUM(B2:B2)"], ["b", 2, "=SUM(B2:B3)"], ["All", "=SUM(B2:B3)"]]
    book(S=rows).save(folder / "made.zip")
    with zipfile.ZipFile(folder / "made.zip") as made, zipfile.ZipFile(folder / "sales.xlsx", "w") as saved:
        for name in made.namelist():  # with the results that Excel would save
            saved.writestr(name, made.read(name).replace(b"<v></v>", b"<v>3</v>").replace(b"<v/>", b"<v>3</v>"))
    assert await values(folder, "SELECT sum(amount), (SELECT amount FROM sales_totals) FROM sales") == [3, 3]


async def test_merged_cells_name_columns_and_label_rows(folder):
    head = [["year", "Budget", None, "Actual"], [None, "Q1", "Q2", "Q1", "Q2"]]
    made = book(S=[*head, [2024, 100, 1, 1, 1], [None, 200, 1, 1, 1], [None, 300, 2, 2, 2]])
    for cells in ("A1:A2", "B1:C1", "D1:E1", "A3:A5"):
        made["S"].merge_cells(cells)
    made.save(folder / "sales.xlsx")
    assert await values(folder, "SELECT sum(Budget_Q1), sum(Actual_Q2) FROM sales WHERE year = 2024") == [600, 4]


@pytest.mark.parametrize(
    "notes", [[["Ask Ann before editing."], ["Prices include tax."]], [["By", "Ann"], ["For", "Bo"]]]
)
async def test_a_sheet_of_notes_renames_nothing(folder, notes):
    book(**{"Read me": notes, "Sheet1": [["item", "amount"], ["a", 100]]}).save(folder / "sales.xlsx")
    assert await values(folder, SUM) == [100]


async def test_a_workbook_whose_zip_headers_give_different_times_is_read(folder):
    book(S=[["item", "amount"], ["a", 100]]).save(path := folder / "sales.xlsx")
    raw = bytearray(path.read_bytes())
    with zipfile.ZipFile(path) as archive:
        for part in archive.infolist():
            raw[part.header_offset + 10] ^= 1
    path.write_bytes(raw)
    assert await values(folder, SUM) == [100]
