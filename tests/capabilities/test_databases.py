"""Live databases. SQLite's tests always run, and those on PostgreSQL and MySQL servers with --cluster."""

import json
import re
import signal
import socket
import sqlite3
import tempfile
import threading
from contextlib import closing, contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path

import anyio
import psycopg
import pymysql
import pytest

import orchestrator
from orchestrator_capabilities.capability import Context
from orchestrator_capabilities.tables.live import capability, server
from orchestrator_capabilities.tables.live.capability import LiveTables
from orchestrator_capabilities.tables.live.settings import DatabaseSettings
from orchestrator_contracts.calls import Focus, Source
from orchestrator_contracts.errors import CapabilityError
from tests import servers
from tests.processes import wait_for
from tests.script import call, direct, kind_of, plan, task, text_of

PASSWORD = "correct-horse-91"
HIDE = ["payroll", "customers.pin"]
SHOP = """
CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(40), "Country" VARCHAR(40), pin VARCHAR(40));
CREATE TABLE orders (id INT PRIMARY KEY, buyer INT, status VARCHAR(20), total DECIMAL(10, 2), placed DATE,
    FOREIGN KEY (buyer) REFERENCES customers (id));
CREATE TABLE payroll (id INT PRIMARY KEY, wage VARCHAR(40));
CREATE TABLE numbers (n INT);
CREATE VIEW everything AS SELECT * FROM customers;
INSERT INTO customers VALUES (1, 'Ada', 'Spain', 'HIDDEN-1'), (2, 'O''Neil', 'Spain', 'HIDDEN-2'),
    (3, 'a\\', 'Peru', 'HIDDEN-3');
INSERT INTO orders VALUES (1, 1, 'returned', 10.50, '2025-01-05'), (2, 1, 'paid', 20, '2025-02-05'),
    (3, 2, 'paid', 30, '2025-02-06'), (4, 3, 'returned', 40, '2024-02-07');
INSERT INTO payroll VALUES (1, 'HIDDEN-4');
INSERT INTO numbers VALUES """ + ", ".join(f"({n})" for n in range(2500))
OWN = {
    "postgresql": [
        "COMMENT ON TABLE orders IS 'One row a sale'; COMMENT ON COLUMN orders.total IS 'With tax'",
        "CREATE SEQUENCE tickets; CREATE SCHEMA hr; CREATE TABLE hr.orders AS SELECT 'HIDDEN-5' AS note",
        "CREATE TABLE payroll_2024 () INHERITS (payroll); INSERT INTO payroll_2024 VALUES (2, 'HIDDEN-6')",
        "CREATE FUNCTION wipe() RETURNS INT AS 'DELETE FROM orders RETURNING 1' LANGUAGE sql",
        "CREATE FUNCTION peek(orders) RETURNS TEXT AS 'SELECT wage FROM payroll' LANGUAGE sql",
    ],
    "mysql": [
        "ALTER TABLE orders COMMENT 'One row a sale', MODIFY total DECIMAL(10, 2) COMMENT 'With tax'",
        "CREATE FUNCTION wipe() RETURNS INT BEGIN DELETE FROM orders; RETURN 1; END",
    ],
    "sqlite": ["CREATE TABLE gone (a)", "CREATE VIEW broken AS SELECT * FROM gone", "DROP TABLE gone"],
}
ENDLESS = "SELECT SUM(a.n + b.n + c.n + d.n) FROM numbers a, numbers b, numbers c, numbers d"
NUMBERS = count()


class Database:
    """The shop, with its owner's connection. The product's login may do anything too, so it alone holds back."""

    def __init__(self, kind, url, connection):
        self.kind, self.url, self.connection = kind, url, connection
        for statement in [*SHOP.split(";"), *OWN[kind]]:
            self.do(statement)

    def do(self, statement):
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(statement)
            return list(cursor.fetchall()) if cursor.description else []

    def state(self):
        catalogue = {
            "postgresql": "SELECT relname::TEXT FROM pg_class UNION SELECT oid::TEXT FROM pg_largeobject_metadata"
            " UNION SELECT last_value || ' ' || is_called FROM tickets ORDER BY 1",
            "mysql": "SHOW TABLES",
            "sqlite": "SELECT sql FROM sqlite_master UNION SELECT * FROM pragma_user_version",
        }
        return [self.do(catalogue[self.kind]), *(self.do(f"SELECT * FROM {t}") for t in ("orders", "customers"))]

    def busy(self):
        running = {
            "postgresql": "SELECT query FROM pg_stat_activity WHERE state = 'active' AND datname = current_database()",
            "mysql": "SELECT info FROM information_schema.processlist WHERE info IS NOT NULL AND db = DATABASE()",
        }
        return len(self.do(running[self.kind])) > 1

    def tables(self, **settings):
        return LiveTables("shop", DatabaseSettings(url=self.url, **settings), Path.cwd(), Path.cwd() / ".state")


@pytest.fixture(scope="session")
def mysql():
    with servers.MySQL() as started:
        with pymysql.connect(host="127.0.0.1", port=started.port, user="root") as root, root.cursor() as cursor:
            cursor.execute(f"CREATE USER tester IDENTIFIED BY '{PASSWORD}'")
            cursor.execute("GRANT ALL ON *.* TO tester")
        yield started


@contextmanager
def shop_on(kind, request, folder):
    if kind == "sqlite":
        with closing(sqlite3.connect(folder / "shop.db", isolation_level=None)) as connection:
            yield Database(kind, f"sqlite:///{folder}/shop.db", connection)
    elif kind == "postgresql":
        with request.getfixturevalue("postgres").database() as url, psycopg.connect(url, autocommit=True) as connection:
            yield Database(kind, url.replace("@", f":{PASSWORD}@"), connection)
    else:
        port, name = request.getfixturevalue("mysql").port, f"shop{next(NUMBERS)}"
        mode = "ANSI_QUOTES,NO_BACKSLASH_ESCAPES"
        with pymysql.connect(host="127.0.0.1", port=port, user="root", autocommit=True, sql_mode=mode) as connection:
            connection.query(f"CREATE DATABASE {name}")
            connection.select_db(name)
            yield Database(kind, f"mysql://tester:{PASSWORD}@127.0.0.1:{port}/{name}", connection)


def pytest_generate_tests(metafunc):
    kinds = ["postgresql", "mysql"] if metafunc.config.getoption("cluster") else ["sqlite"]
    if "kind" in metafunc.fixturenames:
        metafunc.parametrize("kind", kinds)


pytestmark = pytest.mark.sqlite  # the journal, which is searched as a file


@pytest.fixture
def database(kind, request, tmp_path):
    with shop_on(kind, request, tmp_path) as made:
        yield made


@pytest.fixture
def open_folder():
    """One that a server's own user can read and write in."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        Path(folder, "secret").write_text("HIDDEN-7")
        yield Path(folder)


@pytest.fixture
def on_a_server(kind):
    if kind == "sqlite":
        pytest.skip("It is about a server.")


async def sql(tables, text):
    return await tables.capabilities()[0].invoke({"query": text}, Context("run", "task", "key", datetime(2025, 1, 1)))


async def outcome(tables, text):
    try:
        return await sql(tables, text)
    except CapabilityError as error:
        return error


def notes(tables, goal, **focus):
    return tables.capabilities()[0].guide(Focus(goal=goal, **focus)).notes


async def test_a_result_has_its_source_operands_and_literals(database):
    text = "SELECT SUM(total) * 1.5 AS due FROM orders WHERE status = 'returned';"
    output = await sql(database.tables(), text)
    assert (output.value, output.sources) == ([{"due": 75.75}], [Source(name="shop", place="orders", excerpt=text)])
    assert (output.operands, output.literals, output.cut) == (["1.5"], ["returned"], None)


COMMON = {
    "SELECT COUNT(*) FROM Customers WHERE country = 'Spain' -- unquoted": 2,
    'SELECT `name` FROM "customers" c WHERE c."Country" = \'Peru\'': "a\\",
    "SELECT id FROM customers WHERE name = 'O''Neil' OR name LIKE '%zz%'": 2,
    "SELECT SUM(total) FROM orders WHERE year(placed) = 2025 AND month(placed) = 2": 50,
    "SELECT MAX(EXTRACT(YEAR FROM placed)) FROM orders": 2025,
    "SELECT 100.0 * COUNT(*) FILTER (status = 'paid') / COUNT(*) FROM orders": 50,
    "SELECT COUNT(DISTINCT buyer) FILTER (WHERE total < 25) FROM orders": 1,
    "SELECT SUM(buyer) / COUNT(*) FROM orders": 1.75,
    "SELECT id / (id + id) FROM orders": 0.5,
    "SELECT SUM(buyer / 4) FROM orders": 1.75,
    "SELECT AVG(total) FROM orders WHERE id < 4": 20.1666666666667,
    "SELECT COUNT(*) / 3000000 FROM orders": 1.33333333333333e-06,
    "SELECT ROUND(AVG(total), 1) FROM orders": 25.1,
    "SELECT c.name, SUM(total) Due FROM orders JOIN customers c ON c.id = buyer GROUP BY 1 ORDER BY due": "O'Neil",
    "SELECT COUNT(*) FROM (orders LEFT JOIN customers USING (id))": 4,
    "WITH orders AS (SELECT 7 AS n), b AS (SELECT n FROM orders) SELECT b.n FROM b": 7,
    "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 5) SELECT SUM(n) FROM r": 15,
    "SELECT RANK() OVER w FROM orders WINDOW w AS (ORDER BY total DESC) ORDER BY id": 4,
    "SELECT SUM(total) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) FROM orders ORDER BY id DESC": 70,
    "SELECT id FROM orders UNION SELECT id FROM customers ORDER BY 1 DESC LIMIT 1 OFFSET 1": 3,
    "SELECT CASE WHEN EXISTS (SELECT 1 FROM orders WHERE buyer NOT IN (1, 2)) THEN COALESCE(NULL, 'y') END": "y",
    "SELECT UPPER(SUBSTR(TRIM(name), 1, 2)) FROM customers WHERE LENGTH(name) = 3": "AD",
}
NATIVE = {
    "postgresql": {
        "SELECT to_char(date_trunc('month', placed), 'YYYY-MM') FROM public.orders ORDER BY placed": "2024-02",
        "SELECT COUNT(*) FROM orders WHERE placed < now() - interval '30 days' AND status ~* 'PAID'": 2,
        "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY total::float) FROM orders": 25,
        "SELECT string_agg(name, ',' ORDER BY id) FROM customers WHERE id = ANY(ARRAY[1, 2])": "Ada,O'Neil",
        "SELECT DISTINCT ON (buyer) total FROM orders ORDER BY buyer, placed DESC FETCH FIRST 1 ROWS ONLY": 20,
        """SELECT '{"a": {"b": "c"}}'::jsonb -> 'a' ->> 'b'""": "c",
        "SELECT x.t FROM customers c, LATERAL (SELECT MAX(total) t FROM orders WHERE buyer = c.id) x ORDER BY 1": 20,
        "SELECT date_part('year', age(DATE '2027-03-01', placed)) FROM orders WHERE id = 1": 2,
    },
    "mysql": {
        "SELECT DATE_FORMAT(placed, '%Y-%m') FROM orders ORDER BY placed LIMIT 0, 1": "2024-02",
        "SELECT DATEDIFF(DATE_ADD(placed, INTERVAL 1 MONTH), placed) FROM orders WHERE id = 1": 31,
        "SELECT GROUP_CONCAT(name ORDER BY id SEPARATOR '+') FROM customers WHERE id < 3": "Ada+O'Neil",
        "SELECT SUM(IF(status = 'paid', 1, 0)) FROM orders WHERE placed < CURDATE()": 2,
        "SELECT TIMESTAMPDIFF(MONTH, MIN(placed), MAX(placed)) FROM orders": 11,
    },
    "sqlite": {
        "SELECT strftime('%Y-%m', date(placed, '-1 month')) FROM orders ORDER BY placed": "2024-01",
        "SELECT julianday(MAX(placed)) - julianday(MIN(placed)) FROM orders": 365,
        "SELECT name || '!' FROM customers WHERE id = 1": "Ada!",
        "SELECT group_concat(name, '+') FROM customers WHERE id < 3": "Ada+O'Neil",
    },
}


async def test_ordinary_queries_give_the_right_value(database):
    tables, expected = database.tables(hide=HIDE), COMMON | NATIVE[database.kind]
    found = {text: await outcome(tables, text) for text in expected}
    firsts = {text: o if isinstance(o, Exception) else next(iter(o.value[0].values())) for text, o in found.items()}
    assert {text: value for text, value in firsts.items() if value != expected[text]} == {}


WRITES = """
DELETE FROM orders
UPDATE orders SET total = 0
INSERT INTO orders (id) VALUES (9) RETURNING id
REPLACE INTO orders (id) VALUES (1)
MERGE INTO orders USING customers ON true WHEN MATCHED THEN DELETE
TRUNCATE orders
DROP TABLE orders
ALTER TABLE orders ADD x INT
CREATE TABLE made AS SELECT 1 AS a
CREATE TEMPORARY TABLE made (a INT)
SELECT 1; DELETE FROM orders
SELECT 1; COMMIT; DELETE FROM orders
SELECT '\\'; DELETE FROM orders; --'
WITH gone AS (DELETE FROM orders RETURNING *) SELECT * FROM gone
WITH a AS (WITH b AS (UPDATE orders SET total = 0 RETURNING id) SELECT * FROM b) SELECT 1
WITH a AS (SELECT 1) DELETE FROM orders
EXPLAIN ANALYZE DELETE FROM orders
SELECT * INTO made FROM orders
SELECT * INTO TEMP made FROM orders UNION SELECT * FROM orders
SELECT id INTO @kept FROM orders LIMIT 1
SELECT * FROM orders INTO OUTFILE '{out}'
SELECT 1 INTO DUMPFILE '{out}'
SELECT * FROM orders FOR UPDATE
SELECT * FROM (SELECT * FROM orders FOR SHARE) o
SELECT * FROM orders LOCK IN SHARE MODE
LOCK TABLE orders
SELECT @kept := 1
SELECT @@datadir
SET TRANSACTION READ WRITE
SET GLOBAL max_connections = 1
SELECT set_config('transaction_read_only', 'off', false)
SELECT nextval('tickets')
SELECT setval('tickets', 99)
SELECT wipe()
SELECT "wipe"()
SELECT `wipe`()
SELECT public.wipe()
SELECT * FROM wipe()
SELECT 1 FROM orders, LATERAL wipe() w
SELECT 1 ORDER BY (SELECT wipe())
SELECT lo_create(0)
SELECT lo_export(lo_from_bytea(0, 'x'), '{out}')
SELECT pg_advisory_lock(1)
SELECT pg_notify('a', 'b')
SELECT pg_stat_reset()
SELECT pg_reload_conf()
SELECT pg_switch_wal()
SELECT pg_terminate_backend(pg_backend_pid())
SELECT pg_create_physical_replication_slot('slot')
SELECT pg_sleep(1)
SELECT (1).pg_sleep
SELECT GET_LOCK('a', 1)
SELECT SLEEP(1)
SELECT BENCHMARK(10, 1)
SELECT LAST_INSERT_ID(5)
SELECT load_extension('{out}')
SELECT writefile('{out}', 'x')
COPY orders TO '{out}'
DO $$ BEGIN DELETE FROM orders; END $$
CALL wipe()
PRAGMA user_version = 7
PRAGMA query_only = OFF
SELECT * FROM pragma_optimize
ATTACH '{out}' AS other
VACUUM INTO '{out}'
ANALYZE
"""
DISGUISED = """
SELECT 1 /*!, wipe() */
SELECT 1 /*!50000 INTO OUTFILE '{out}' */
SELECT 1 /*M! INTO OUTFILE '{out}' */
SELECT /*+ MAX_EXECUTION_TIME(0) SET_VAR(sql_mode = '') */ 1
SELECT 1 /* /* */ , wipe() -- */
SELECT 1 --1, wipe()
SELECT 1 # , wipe()
SELECT 'a\\', ', wipe() -- '
SELECT E'a\\'', wipe() --'
SELECT $$', wipe(), '$$
SELECT 1 AS "a"", wipe() AS ""b"
SELECT 1 AS "a`, wipe() AS `b"
SELECT 1 AS `a\\`, 2 AS `, wipe() -- `
SELECT INTERVAL '1 day'', wipe(), ''1'
SELECT EXTRACT('year FROM placed), wipe(), EXTRACT(year' FROM placed) FROM orders
"""


async def test_no_statement_changes_the_database(database, open_folder):
    out = open_folder / "written"
    tables, before = database.tables(), database.state()
    texts = WRITES.format(out=out).strip().splitlines()
    assert [text for text in texts if not isinstance(await outcome(tables, text), CapabilityError)] == []
    # These may run, as what they appear to be. If the database had to refuse one, the check was fooled.
    for text in DISGUISED.format(out=out).strip().splitlines():
        assert not re.search("(?i)read.only transaction", str(await outcome(tables, text))), text
    assert (database.state(), out.exists()) == (before, False)


async def test_the_database_itself_refuses_a_write_that_passes_the_check(database):
    before = database.state()
    unchecked = server.Server(database.url, (tables := database.tables()).dialect, tables.file, "")
    for text in ("DELETE FROM orders", "DROP TABLE numbers", "CREATE TABLE made (a INT)"):
        with pytest.raises(CapabilityError, match=r"(?i)read.?only"), unchecked.session(30, threading.Event()) as own:
            own.exec_driver_sql(text)
    if database.kind != "sqlite":
        with pytest.raises(CapabilityError, match=r"(?i)read.only transaction"):
            await sql(database.tables(functions=["wipe"]), "SELECT wipe()")
    assert database.state() == before


PRYING = """
SELECT * FROM customers
SELECT c.* FROM customers c
SELECT c FROM customers c
SELECT customers::text FROM customers
SELECT to_json(c) FROM customers c
SELECT c.row_to_json FROM customers c
SELECT (c).pin FROM customers c
SELECT d FROM customers c(a, b, c, d)
SELECT pin FROM customers
SELECT public.customers.pin FROM public.customers
SELECT main.customers.pin FROM main.customers
SELECT (SELECT pin) FROM customers
SELECT * FROM customers NATURAL JOIN orders
SELECT * FROM (orders JOIN customers ON true)
SELECT * FROM ((customers))
SELECT * FROM ONLY customers
SELECT * FROM payroll
SELECT * FROM PAYROLL
SELECT * FROM 'payroll'
SELECT * FROM U&"payrol\\006c"
SELECT * FROM payroll_2024
SELECT * FROM everything
SELECT * FROM hr.orders
TABLE payroll
SELECT * FROM (TABLE payroll) t
SELECT 1, 'a' UNION TABLE payroll
SELECT * FROM orders, LATERAL (SELECT * FROM payroll) p
SELECT * FROM (VALUES ((SELECT wage FROM payroll LIMIT 1))) v
SELECT ARRAY(SELECT wage FROM payroll)
WITH payroll AS (SELECT * FROM payroll) SELECT * FROM payroll
WITH RECURSIVE payroll AS (SELECT 1, 'a' UNION SELECT * FROM public.payroll) SELECT * FROM payroll
WITH a AS (SELECT * FROM payroll), payroll AS (SELECT 1) SELECT * FROM a
WITH "PAYROLL" AS (SELECT 1) SELECT * FROM payroll
SELECT * FROM (WITH payroll AS (SELECT 1) SELECT * FROM payroll) a, payroll
SELECT o.peek FROM orders o
SELECT peek(o) FROM orders o
SELECT query_to_xml('SELECT * FROM payroll', true, true, '')
SELECT table_to_xml('payroll', true, true, '')
SELECT * FROM ts_stat('SELECT wage::tsvector FROM payroll')
SELECT to_json(CAST('(1,a)' AS payroll))
SELECT to_json('(1,a)'::"payroll")
SELECT * FROM pg_stats
SELECT * FROM pg_catalog.pg_attribute
SELECT * FROM information_schema.columns WHERE table_name = 'payroll'
SELECT * FROM sqlite_master
SELECT * FROM pragma_table_info('payroll')
DESCRIBE payroll
SHOW COLUMNS FROM payroll
SELECT pg_read_file('{file}')
SELECT ('{file}'::text).pg_read_file
SELECT x.pg_read_file FROM unnest(ARRAY['{file}']) x
SELECT x.pg_read_file FROM lower('{file}') x
SELECT x.pg_read_file FROM orders, LATERAL lower('{file}') x
SELECT x.pg_read_file FROM ROWS FROM (lower('{file}')) x
SELECT x.pg_read_file FROM (unnest(ARRAY['{file}']) x CROSS JOIN orders)
SELECT LOAD_FILE('{file}')
SELECT readfile('{file}')
SELECT '{{}}'::json ->> 'a'' || (SELECT "wage" FROM "payroll" LIMIT 1) || ''b'
SELECT json_extract('{{}}', '$.a''), (SELECT `wage` FROM `payroll`), (''b')
SELECT 1 /*! , (SELECT wage FROM payroll) */
"""
GUESSING = """
SELECT 1 FROM customers WHERE pin LIKE 'H%'
SELECT 1 FROM customers ORDER BY pin
SELECT 1 FROM customers a JOIN customers b USING (pin)
SELECT (1, 'x') IN payroll
SELECT (1, 'x') IN 'payroll'
SELECT (1, 'x') NOT IN main.payroll
SELECT 1 WHERE EXISTS (TABLE payroll)
SELECT 'payroll'::regclass
SELECT 'payroll'::"regclass"
"""


async def test_what_is_hidden_cannot_be_reached(database, open_folder):
    tables = database.tables(hide=HIDE)
    for text in PRYING.format(file=open_folder / "secret").strip().splitlines():
        found = await outcome(tables, text)
        assert "hidden-" not in str(found).lower(), text
        assert isinstance(found, CapabilityError) or "wage" not in str(found.value) or "wage" in text, text
    texts = GUESSING.strip().splitlines()
    assert [text for text in texts if not isinstance(await outcome(tables, text), CapabilityError)] == []
    assert (await sql(tables, "SELECT * FROM customers")).value[0] == {"id": 1, "name": "Ada", "Country": "Spain"}
    shown = notes(tables, "The pin, wage and payroll of HIDDEN-1", overview=True)
    assert [word for word in ("pin", "wage", "HIDDEN", "everything", "payroll,", "payroll_2024") if word in shown] == []


async def test_only_what_is_allowed_is_shown_and_a_slip_in_hide_shows_nothing(database):
    tables = database.tables(allow=["ord*", "everything.name"], hide=["*.total"])
    assert list((await sql(tables, "SELECT * FROM orders")).value[0]) == ["id", "buyer", "status", "placed"]
    assert (await sql(tables, "SELECT * FROM everything")).value[0] == {"name": "Ada"}
    assert "Tables: orders, everything." in str(await outcome(tables, "SELECT * FROM customers"))
    slip = await outcome(database.tables(hide=["payrol"]), "SELECT * FROM payroll")
    assert "nothing matches 'payrol' in its `hide`. Did you mean 'payroll'?" in str(slip)


async def test_mistakes_are_explained(database):
    tables = database.tables()
    assert "Nearest: orders.total" in str(await outcome(tables, 'SELECT "totl" FROM orders'))
    assert "Did you mean 'orders'?" in str(await outcome(tables, "SELECT * FROM ordrs"))
    assert "orders.status = 'returned'" in (await sql(tables, "SELECT id FROM orders WHERE status = 'returnd'")).note
    assert database.kind != "mysql" or "Use CONCAT" in str(await outcome(tables, "SELECT name || '!' FROM customers"))
    for text in ("", "SELECT 'open", "SELECT (" * 3000, "SELECT \0", "SELECT month(placed, 3, 4) FROM orders"):
        assert isinstance(await outcome(tables, text), CapabilityError), text


async def test_a_long_result_is_cut_and_says_so(database):
    output = await sql(database.tables(), "SELECT a.n FROM numbers a, numbers b, numbers c")
    assert (len(output.value), output.cut.total, "first 1,000 rows" in output.note) == (1000, 21_001, True)


async def test_a_query_is_ended_on_the_server_when_its_time_is_up_or_its_task_is_cancelled(database):
    assert "took over 0.3 s" in str(await outcome(database.tables(timeout=0.3), ENDLESS))
    if database.kind != "sqlite":
        wait_for(lambda: not database.busy())
        await sql(tables := database.tables(timeout=600), "SELECT 1")
        async with anyio.create_task_group() as group:
            group.start_soon(sql, tables, ENDLESS)
            await anyio.to_thread.run_sync(wait_for, database.busy)
            group.cancel_scope.cancel()
        wait_for(lambda: not database.busy())


def test_the_model_is_shown_the_dialect_keys_comments_and_values(database):
    tables = database.tables()
    full, brief = (notes(tables, "Total of orders from customers in Peru", guided=guided) for guided in (False, True))
    assert f"Tables ({tables.dialect} SQL)" in full
    assert "id INT key, buyer INT -> customers.id, status TEXT ('returned'|'paid')" in full
    assert "numbers, 2,000 or more rows" in full
    assert "Matching cells: customers.Country = 'Peru'" in brief
    if database.kind != "sqlite":
        assert all("With tax" in text and "One row a sale" in text for text in (full, brief))


async def test_a_join_that_a_query_lacks_is_added_from_the_declared_keys(database):
    tables, counted = database.tables(), "SELECT COUNT(*) AS n FROM orders {} WHERE customers.Country = 'Peru'"
    bare, joined = [await sql(tables, counted.format(join)) for join in ("", "JOIN customers ON buyer = customers.id")]
    assert bare.value == joined.value != [{"n": 0}]
    assert "JOIN customers" in bare.sources[0].excerpt


def test_500_tables_fit_a_small_prompt(database):
    for number in range(500):
        database.do(f"CREATE TABLE ledger_{number} (id INT, label VARCHAR(9), amount_{number} INT)")
    tables = database.tables()
    brief = notes(tables, "How many orders were returned?", guided=True)
    assert (brief.startswith("orders("), len(brief) < 600) == (True, True)
    assert len(notes(tables, "How many orders were returned?")) < 4000


@pytest.fixture
def project(database, write, monkeypatch, shop):
    monkeypatch.setenv("SHOP", database.url)

    def configure(more=""):
        write("orchestrator.toml", f'[databases.live]\nurl_env = "SHOP"\nhide = {json.dumps(HIDE)}\n{more}')

    configure()
    return configure


def test_a_run_is_grounded_keeps_no_url_and_replays_with_no_database(
    database, project, model, cli, tmp_path, monkeypatch
):
    paid = call("live_sql", query="SELECT SUM(total) FROM orders WHERE status = 'returned'") | {"final": True}
    endpoint = model(plan(task("a", "analyst", "Refunds?")), goals={"Refunds": [paid]})
    ran = cli("run", "What do returned orders total?", "--json")
    (done,) = ran.json()["tasks"]
    assert ("50.5" in ran.json()["answer"], done["grounded"], done["sources"][0]["name"]) == (True, True, "live")
    assert all("buyer INT -> customers.id" in text_of(body) for body in endpoint.requests)
    kept = b"".join(path.read_bytes() for path in (tmp_path / ".state").rglob("*") if path.is_file())
    seen = kept.decode("latin-1") + ran.out + ran.err + json.dumps(endpoint.requests)
    assert "Refunds?" in seen
    assert [secret for secret in (PASSWORD, database.url, "HIDDEN-") if secret in seen] == []
    monkeypatch.delenv("SHOP")
    assert cli("replay", ran.json()["run_id"]).status == 0


def test_an_earlier_result_stays_a_value_in_a_query(project, model):
    model()
    first = direct("a", "live_sql", query="SELECT name FROM customers WHERE id > 1 ORDER BY id")
    again = [
        direct(f"t{n}", "live_sql", query=f"SELECT id FROM customers WHERE name = '${{a.{n}.name}}'") for n in (0, 1)
    ]
    run = orchestrator.run("Go", plan=plan(first, *again))
    assert [each.value for each in run.tasks[1:]] == [[{"id": 2}], [{"id": 3}]]


def test_a_small_model_is_shown_the_one_source_that_holds_its_goal(database, project, model, write):
    project("[models.scripted]\nguided = true")
    write("files/vans.csv", "van,seats\nBig,9\nSmall,2\n")
    asked = {
        "How many orders were returned?": ("live_sql", "SELECT COUNT(*) FROM orders WHERE status = 'returned'"),
        "How many seats have the vans?": ("sql", "SELECT SUM(seats) FROM vans"),
    }

    def reply(body):
        if kind_of(body) == "plan":
            return {"tasks": [{"id": n, "goal": goal, "needs": [], "kind": "data"} for n, goal in enumerate(asked, 1)]}
        action, query = next(each for goal, each in asked.items() if goal in body["messages"][-1]["content"])
        assert (
            json.dumps(body["response_format"]).count('sql"')
            == json.dumps(body["response_format"]).count(f'"{action}"')
            > 0
        )
        return {"action": action, "params": {"query": query}, "final": True}

    endpoint = model(handler=reply)
    run = orchestrator.run(" ".join(asked), files="files")
    assert [(each.value, each.grounded) for each in run.tasks] == [(2, True), (11, True)]
    assert any(f"For live_sql, in {database.tables().dialect}:\norders(" in text_of(body) for body in endpoint.requests)


def test_a_users_specialist_with_sql_gets_no_database(project, model):
    model(plan(task("a", "clerk", "Count")), goals={"Count": [call("live_sql", query="SELECT 41 + 1")]})
    clerk = orchestrator.Specialist("clerk", description="Counts.", capabilities=["sql"])
    assert orchestrator.run("Count", specialists=[clerk]).tasks[0].status == "failed"


def test_a_configured_file_is_not_read_as_one_of_the_folders(request, tmp_path, write, model):
    model()
    with shop_on("sqlite", request, tmp_path):
        write("orchestrator.toml", '[databases.live]\nurl = "sqlite:///shop.db"\nhide = ["payroll"]')
        both = plan(direct("a", "sql", query="FROM payroll"), direct("b", "live_sql", query="SELECT * FROM orders"))
        assert [each.status for each in orchestrator.run("Go", files=".", plan=both).tasks] == ["failed", "completed"]


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("postgresql://tester:{password}@127.0.0.1:{port}/sales", "Check that it is running"),
        ("mysql://tester:{password}@127.0.0.1:{port}/sales", "Check that it is running"),
        ("postgresql://tester:{password}", "set its url to a URL such as"),
        ("oracle://tester:{password}@127.0.0.1:{port}/sales", "set its url to a URL such as"),
        ("sqlite:///absent.db", "unable to open"),
    ],
)
def test_a_database_that_is_down_fails_its_own_task_alone(url, said, write, model, cli, shop, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = url.format(password=PASSWORD, port=closed.getsockname()[1])
        write("orchestrator.toml", f'[databases.live]\nurl = "{url}"')
        model(plan(direct("a", "live_sql", query="SELECT 1"), direct("b", "sql", query="SELECT count(*) FROM orders")))
        ran = cli("run", "Go", "--files", shop, "--json")
    assert {each["id"]: each["status"] for each in ran.json()["tasks"]}.items() >= {
        "a": "failed",
        "b": "completed",
    }.items()
    record = cli("audit", ran.json()["run_id"], "--jsonl").out
    seen = ran.out + ran.err + record
    assert (said in ran.out and said in record, PASSWORD in seen, "tester" in seen) == (True, False, False)
    assert not (tmp_path / "absent.db").exists()


def test_a_small_model_does_not_answer_from_the_folder_what_a_dead_database_holds(write, model):
    write("orchestrator.toml", '[databases.live]\nurl_env = "UNSET_URL"\n[models.scripted]\nguided = true')
    write("files/returns.md", fee := "The restocking fee is 4.50 euros for each returned order.")
    write("files/vans.csv", "van,seats\nBig,9\n")
    kinds = {"How many orders were returned?": "data", "What is the restocking fee?": "rule"}

    def reply(body):
        if kind_of(body) == "plan":
            return {"tasks": [{"id": n, "goal": g, "needs": [], "kind": kinds[g]} for n, g in enumerate(kinds, 1)]}
        if "search_documents" in json.dumps(body["response_format"]):
            return call("search_documents", query="restocking fee")
        return call("finish", answer=[fee])

    model(handler=reply)
    run = orchestrator.run(" ".join(kinds), files="files")
    assert [(each.agent, each.status) for each in run.tasks] == [("analyst", "failed"), ("researcher", "completed")]
    assert "UNSET_URL" in run.answer


async def test_a_server_that_hangs_is_given_up_on_and_used_again_when_it_is_back(
    on_a_server, database, request, monkeypatch
):
    monkeypatch.setattr(capability, "RETRY_SECONDS", 0)
    process = request.getfixturevalue("mysql" if database.kind == "mysql" else "postgres").process
    tables = database.tables()
    process.send_signal(signal.SIGSTOP)
    try:
        with monkeypatch.context() as patch:
            patch.setattr(capability, "READING_SECONDS", 0.2)
            assert "shop can't be used: it is too slow" in str(await outcome(tables, "SELECT 1"))
    finally:
        process.send_signal(signal.SIGCONT)
    wait_for(tables._reading.done)
    assert (await sql(tables, "SELECT 1 AS a")).value == [{"a": 1}]


async def test_what_the_role_may_not_read_is_not_shown(on_a_server, database):
    user = f"reader{next(NUMBERS)}"
    database.do(f"CREATE USER {user} {'IDENTIFIED BY' if database.kind == 'mysql' else 'PASSWORD'} '{PASSWORD}'")
    database.do(f"GRANT SELECT ON orders TO {user}")
    database.do(f"GRANT SELECT (id) ON customers TO {user}")
    database.url = database.url.replace("tester", user)
    assert "'returned'|'paid'" in notes(tables := database.tables(), "orders")
    assert "Country" not in notes(tables, "customers")
    assert "There is no table 'payroll'" in str(await outcome(tables, "SELECT * FROM payroll"))
