"""Queries: their results, provenance and limits, and the files and cache behind them."""

import os
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from datetime import datetime

import anyio
import pytest

from orchestrator_capabilities.capability import Context
from orchestrator_capabilities.files.folder import read_folder
from orchestrator_capabilities.tables import Tables, query
from orchestrator_contracts.calls import Source
from orchestrator_contracts.errors import CapabilityError

CONTEXT = Context("run", "task", "key", datetime(2025, 1, 1))
SALES = "region,units,price\nNorth,1,0.1\nNorth,1,0.2\nSouth,4,19.99\n"
ENDLESS = "SELECT sum(a.range * b.range) FROM range(1000000) a, range(1000000) b"


def tables_of(root, files=None):
    for name, text in (files or {}).items():
        path = root / "files" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return Tables(read_folder(root / "files").files, root / "cache")


def make_database(root, script):
    (root / "files").mkdir(exist_ok=True)
    connection = sqlite3.connect(root / "files/shop.db")
    connection.executescript(script)
    return connection


async def sql(tables, text):
    return await tables.capabilities()[0].invoke({"query": text}, CONTEXT)


@pytest.fixture(scope="module")
def sales(tmp_path_factory):
    with closing(tables_of(tmp_path_factory.mktemp("sales"), {"sales.csv": SALES, "notes.md": "Hi"})) as tables:
        yield tables


async def test_a_result_is_exact_and_cites_its_table(sales):
    text = "SELECT sum(units * price) AS n, sum(price::DOUBLE) AS n FROM Sales WHERE region = 'North';"
    output = await sql(sales, text)
    assert output.value == [{"n": 0.3, "n_2": 0.3}]
    assert output.sources == [Source(name="sales.csv", place="sales", excerpt=text)]
    assert (output.note, sales.problems()) == ("", [])


async def test_a_with_clause_cannot_borrow_a_tables_name_as_its_source(sales):
    assert (await sql(sales, "WITH sales AS (SELECT 5) FROM sales")).sources == []
    assert len((await sql(sales, "WITH sales AS (FROM sales) FROM sales")).sources) == 1


@pytest.mark.parametrize(
    ("text", "operands"),
    [
        ("SELECT 1250", ["1250"]),
        ("SELECT '1250'::INT", ["1250"]),
        ("SELECT sum(price) * 0.12 FROM sales", ["0.12"]),
        ("SELECT count(*) + 1 FROM sales", ["1"]),
        ("SELECT n FROM (VALUES (7)) t(n)", ["7"]),
        ("WITH t AS (SELECT 9 AS n) SELECT n FROM t UNION SELECT 8", ["9", "8"]),
        ("SELECT CASE WHEN units > 3 THEN 50 END FROM sales", ["50"]),
        ("SELECT round(avg(price), 2), count(1) FROM sales WHERE units > 3 HAVING count(*) < 9 LIMIT 5", []),
        ("SELECT sum(CASE WHEN units > 3 THEN 1 ELSE 0 END), coalesce(max(price), 0)::DECIMAL(9, 2) FROM sales", []),
        ("SELECT round(100.0 * count(*) FILTER (units > 1) / count(*), 1) FROM sales", []),
        ("SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY price) FROM sales", []),
        ("SELECT 5!", ["5"]),
        ("SELECT sum(price) * 100 FROM sales", ["100"]),
        ("SELECT region, count(*) FILTER (units IN (2, 4)) FROM sales GROUP BY 1 ORDER BY 2", []),
    ],
)
async def test_operands_are_the_figures_that_reach_the_result(sales, text, operands):
    assert (await sql(sales, text)).operands == operands


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("FROM sale", "Did you mean 'sales'?"),
        ("SELECT prices FROM sales", "Nearest: sales.price."),
        ("SELEC 1", "not valid DuckDB SQL"),
        ("SELECT region, sum(units) FROM sales", "GROUP BY"),
        ("", "exactly one SELECT"),
        ("DELETE FROM sales", "exactly one SELECT"),
        ("SELECT 1; SELECT 2", "exactly one SELECT"),
        ("COPY sales TO 'out.csv'", "exactly one SELECT"),
        ("SET enable_external_access = true", "exactly one SELECT"),
        ("FROM read_text('outside.csv')", "read_text() is not available"),
        ("FROM sales, LATERAL main.duckdb_databases()", "duckdb_databases() is not available"),
        ("SHOW SELECT * FROM query('SELECT 1')", "query() is not available"),
        ("SELECT date('2024-03-31', '-1 month')", "-1 month"),
        ("SELECT region, MAX(price) FILTER (units = 1) FROM sales", "GROUP BY"),
        ("SELECT EOMONTH() FROM sales", "eomonth"),
        ("FROM sales, LATERAL query('SELECT 1')", "query() is not available"),
        ('SELECT "regoin" FROM sales', "Nearest: sales.region."),
        ("FROM 'outside.csv'", "There is no table 'outside.csv'"),
        ("SELECT repeat('x', 2000000)", "too large"),
    ],
)
async def test_a_refusal_is_one_line_that_says_what_to_mend(sales, tmp_path, text, message):
    (tmp_path / "outside.csv").write_text(SALES)
    with pytest.raises(CapabilityError) as error:
        await sql(sales, text)
    assert message in str(error.value)
    assert "\n" not in str(error.value)
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("SELECT TOP 1 [region] FROM sales ORDER BY units DESC", "South"),
        ("SELECT DATE_FORMAT(DATE '2024-03-01', '%Y') FROM `sales` LIMIT 1", "2024"),
        ("SELECT IIF(units > 3, region, NULL) FROM sales ORDER BY units DESC LIMIT 1", "South"),
        ("SELECT region, MAX(price) FROM sales", "South"),
        ("SELECT SUM(ISNULL(units, 0)) FROM sales", 6),
        ("SELECT s.region AS r, MIN(price) AS p FROM sales s", "North"),
    ],
)
async def test_another_dialect_is_translated_and_the_source_gives_what_ran(sales, text, value):
    output = await sql(sales, text)
    assert next(iter(output.value[0].values())) == value
    assert output.sources[0].excerpt != text
    assert (await sql(sales, output.sources[0].excerpt)).value == output.value


async def test_an_empty_result_names_near_values(sales):
    output = await sql(sales, "SELECT sum(units) AS n FROM sales WHERE region = 'nort'")
    assert output.value == [{"n": None}]
    assert "Nearest: sales.region = 'North'" in output.note


async def test_rows_beyond_the_limit_are_never_fetched(sales):
    output = await sql(sales, "FROM range(1000000000000)")
    assert len(output.value) == 1000
    assert "first 1,000 rows" in output.note


async def test_a_slow_query_is_stopped(sales, monkeypatch):
    monkeypatch.setattr(query, "MAX_SECONDS", 0.05)
    with pytest.raises(CapabilityError, match="took over"):
        await sql(sales, ENDLESS)


async def test_cancelling_interrupts_the_query(sales, monkeypatch):
    started, ended, run = threading.Event(), threading.Event(), query.run_query

    def watched(*arguments):
        started.set()
        try:
            return run(*arguments)
        finally:
            ended.set()

    monkeypatch.setattr(query, "run_query", watched)
    async with anyio.create_task_group() as group:
        group.start_soon(sql, sales, ENDLESS)
        await anyio.to_thread.run_sync(started.wait)
        group.cancel_scope.cancel()
    assert ended.wait(query.MAX_SECONDS / 2)


async def test_concurrent_first_queries_get_their_own_results(tmp_path):
    tables, results = tables_of(tmp_path, {"sales.csv": SALES}), {}

    async def ask(number):
        results[number] = (await sql(tables, f"SELECT sum(units) + {number} AS n FROM sales")).value[0]["n"]

    async with anyio.create_task_group() as group:
        for number in range(20):
            group.start_soon(ask, number)
    assert results == {number: number + 6 for number in range(20)}


@pytest.mark.parametrize("text", ["O'Neil", "x' OR '1'='1", "0012", "1; --"])
@pytest.mark.parametrize(("before", "after"), [("SELECT ", ""), ("SELECT '", "'"), ("SELECT /* it's */ '' || '", "'")])
async def test_embedded_text_stays_data(sales, before, after, text):
    embedded = sales.capabilities()[0].embed(before, text)
    assert (await sql(sales, f"{before}{embedded}{after} AS v")).value == [{"v": text}]


def test_embedded_numbers_stay_numbers_and_comments_are_refused(sales):
    embed = sales.capabilities()[0].embed
    assert (embed("SELECT ", "2.5"), embed("SELECT 1-", "-2")) == ("2.5", "(-2)")
    with pytest.raises(CapabilityError):
        embed("SELECT 1 -- ", "\n, 2")


async def test_awkward_and_colliding_names(tmp_path):
    names = ["sales.csv", "old/sales.csv", "Q1 report (final).CSV", "order.csv", "a-b.csv", "a_b.csv", "销售.tsv"]
    tables = tables_of(tmp_path, dict.fromkeys(names, "Unit price (€),,n,N\n1,2,3,4\n"))
    for table, file in zip(
        ["sales", "old_sales", "Q1_report_final", '"order"', "a_b", "a_b_2", "销售"], names, strict=True
    ):
        output = await sql(tables, f"FROM {table}")
        assert output.sources[0].name == file
        assert output.value == [{"Unit_price": 1, "column2": 2, "n": 3, "N_2": 4}]


async def test_sqlite_with_loose_types_views_and_a_broken_view(tmp_path):
    script = """PRAGMA journal_mode = WAL;
        CREATE TABLE items (price REAL, size INT, photo BLOB, added TEXT);
        INSERT INTO items VALUES (1.125, 3, x'00ff', '2024-01-05'), ('', 'large', NULL, NULL), ('2', 4, NULL, '');
        CREATE VIEW cheap AS SELECT price FROM items WHERE price < 2;
        CREATE VIEW broken AS SELECT * FROM gone;"""
    make_database(tmp_path, script).close()
    tables = tables_of(tmp_path)
    output = await sql(tables, "SELECT sum(price) AS p, max(photo) AS b, max(year(added)) AS y FROM items")
    assert (output.value, output.note) == ([{"p": 3.125, "b": "<2 bytes>", "y": 2024}], "")
    assert (await sql(tables, "FROM cheap")).value == [{"price": 1.125}]
    output = await sql(tables, "SELECT sum(size) AS n, max(size_text) AS word FROM items")
    assert output.value == [{"n": 7, "word": "large"}]
    assert "row 2: 'large' in size is not a number" in output.note
    assert "'broken' is left out" in tables.problems()[0]
    assert [path.name for path in (tmp_path / "files").iterdir()] == ["shop.db"]


async def test_sqlite_changes_still_in_the_log_are_read(tmp_path):
    with closing(make_database(tmp_path, "PRAGMA journal_mode = WAL; CREATE TABLE t (n)")) as writer:
        assert (await sql(tables_of(tmp_path), "FROM t")).value == []
        writer.executescript("INSERT INTO t VALUES (7)")
        assert (await sql(tables_of(tmp_path), "FROM t")).value == [{"n": 7}]


async def test_unreadable_files_are_named_and_spare_the_rest(tmp_path):
    tables = tables_of(tmp_path, {"sales.csv": SALES, "empty.csv": "", "fake.db": "not a database " * 20})
    assert [problem.split(":")[0] for problem in tables.problems()] == ["empty.csv", "fake.db"]
    assert (await sql(tables, "SELECT count(*) FROM sales")).value == [{"count": 3}]
    with pytest.raises(CapabilityError, match=r"empty\.csv: it is empty"):
        await sql(tables, "FROM empty")


async def test_the_cache_is_reused_until_the_file_changes(tmp_path):
    cache, count = tmp_path / "cache/tables", "SELECT count(*) FROM sales"
    first = tables_of(tmp_path, {"sales.csv": SALES})
    await sql(first, count)
    (entry,) = cache.iterdir()
    built = entry.stat().st_ino
    (cache / "abandoned.duckdb").touch()
    os.utime(cache / "abandoned.duckdb", (0, 0))
    await sql(tables_of(tmp_path), count)
    assert [path.stat().st_ino for path in cache.iterdir()] == [built]

    assert (await sql(tables_of(tmp_path, {"sales.csv": SALES + "East,1,1\n"}), count)).value == [{"count": 4}]
    assert not entry.exists()
    assert (await sql(first, count)).value == [{"count": 3}]


def test_processes_share_a_cache_and_import_duckdb_only_on_use(tmp_path):
    tables_of(tmp_path, {"sales.csv": SALES})
    script = """
import sys, pathlib
from orchestrator_capabilities.files.folder import read_folder
from orchestrator_capabilities.tables import Tables
tables = Tables(read_folder(pathlib.Path("files")).files, pathlib.Path("cache"))
tables.capabilities()
assert "duckdb" not in sys.modules
assert tables.problems() == []
"""
    processes = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert len(list((tmp_path / "cache/tables").iterdir())) == 1
