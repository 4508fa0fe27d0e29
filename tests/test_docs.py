"""The manual's examples run, and its links lead somewhere.

Each page is followed from top to bottom, as a reader would, in a folder that holds a copy of examples/. The model is
scripted below, and stands at Ollama's address too. A block's first line says what is done with it:

- python: it is run, and shares its names with the page's other blocks.
- sh: each line is run, and must succeed unless its comment says "exits with N". RUN is the latest run, ID its first
  question, and KEY the public key. `orchestrator serve` gets a free port, which then stands for port 8000. A benchmark
  is too slow to run, and must only exist.
- toml: it is loaded as a configuration. json: it is parsed.
- title="NAME": it is also saved as that file.
- from="PATH": it must be a quotation from that file, which has tests of its own.
- text output: the commands before it must have printed these lines. An ellipsis stands for anything.
- not-run="REASON": nothing.
"""

import json
import re
import shlex
import shutil
import subprocess
import textwrap
import tomllib
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import pytest
from typer.main import get_command

import orchestrator
from orchestrator.cli import app
from orchestrator.project.config import Config, read_config
from tests.script import Script, call, direct, finish, plan, task, text_of
from tests.serving import Server

ROOT = Path(__file__).parent.parent
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL, *sorted(ROOT.glob("examples/*/README.md"))]
BLOCK = re.compile(r"^```(\w*)(.*)\n((?s:.*?))^```$", re.MULTILINE)


def final(action, **params):
    return [call(action, **params) | {"final": True}]


def look_up(query, answer):
    return [call("search_documents", query=query), finish(answer)]


def asked(id, agent, goal, *needs):
    return task(id, agent, goal, *needs, asked=goal)


def query(sql):
    return plan(direct("t1", "sql", query=sql))


RETURNED = asked("t1", "analyst", "How many orders were returned?")
# By words of the request. The first that fits is taken.
PLANS = {
    "what do the fees come to": plan(
        RETURNED,
        asked("t2", "researcher", "What is the restocking fee?"),
        asked("t3", "calculator", "What do the fees come to?", "t1", "t2"),
    ),
    "How many orders were returned?": plan(RETURNED),
    "What is the restocking fee?": plan(task("t1", "researcher", "What is the restocking fee?")),
    "Count the open orders": plan(task("t1", "analyst", "Count the open orders"), task("t2", "writer", "Save", "t1")),
    "and for Ireland?": query("SELECT count(*) FROM customers WHERE country = 'Ireland'"),
    "customers are in Spain?": query("SELECT count(*) FROM customers WHERE country = 'Spain'"),
    "most customers": query("SELECT country, count(*) FROM customers GROUP BY 1 ORDER BY 2 DESC LIMIT 1"),
    "the sales total?": query("SELECT sum(total) FROM sales"),
    "parcel of order 1031": plan(task("t1", "courier", "Find the parcel of order 1031")),
    "Refund 522 euros": plan(direct("t1", "refund", order=1009, amount=522)),
    "invitation expire?": plan(direct("t1", "search_documents", query="invitation expires")),
    "Summarise offline mode": plan(task("t1", "summariser", "Summarise offline mode")),
}
RECORD = {"title": "T", "summary": "S", "entities": [], "tags": [], "category": "contract", "priority": "low"}
GOALS = {
    "How many orders were returned?": final("sql", query="SELECT COUNT(*) FROM orders WHERE status = 'returned'"),
    "What is the restocking fee?": look_up("restocking", "The restocking fee is 4.50 euros for each returned order."),
    "What do the fees come to?": final("calculate", expression="4 * 4.50"),
    "Count the open orders": final("sql", query="SELECT COUNT(*) FROM orders WHERE status = 'open'"),
    "Save": final("write_report", name="open.md", text="There are 5 open orders."),
    "Who must approve": look_up("approve refund", "The shop manager"),
    "Find the parcel": final("parcel_status", order=1031),
    "Summarise offline mode": look_up("offline mode", "It keeps up to 5 GB on a device."),
    "Fill in the fields": [finish({"country": "Spain"})],
    **{words: [finish(RECORD | {"reason": "R"})] for words in ("Invoice", "Lease", "scan err")},
    "charged": [finish({"summary": "Charged twice.", "topic": "billing", "severity": "minor"})],
}


def plan_for(prompt):
    return next((found for words, found in PLANS.items() if words in prompt), None)


def scripted(body):
    if "Oslo" in text_of(body):  # the doctor asks for a call, and tries requests that have no schema
        return call("weather", city="Oslo")
    return Script([plan_for], GOALS)(body) if "response_format" in body else "1, 2, 3"


class Reader:
    """Does what a page's blocks say."""

    def __init__(self, cli, write, monkeypatch, model_url, stack):
        self._cli, self._write, self._monkeypatch, self._stack = cli, write, monkeypatch, stack
        # No example may reach a real server on this machine, so port 8000 is no address until one is started.
        self._addresses = {"http://127.0.0.1:11434/v1": model_url, "http://127.0.0.1:8000": "not-served:"}
        self._names = {"__name__": "__main__"}
        self._printed = ""

    def follow(self, language, options, code):
        if "not-run" in options:
            assert options["not-run"], "Say why it can't be run."
            return
        if "from" in options:
            quoted = (ROOT / options["from"]).read_text()
            assert any(textwrap.indent(code, " " * n) in quoted for n in (0, 4, 8, 12)), code
            return
        if "title" in options:
            self._write(options["title"], code)
        if language == "python":
            exec(self._addressed(code), self._names)
        elif language == "sh":
            self._printed = "".join(self._command(self._addressed(line)) for line in code.splitlines())
        elif language == "toml":
            self._load(code, options.get("title"))
        elif language == "json":
            assert json.loads(code)
        elif "output" in options:
            assert re.search("(?s:.*?)".join(map(re.escape, code.strip().split("…"))), self._printed), self._printed
        else:
            assert language in ("text", "markdown"), f"Nothing runs a block of {language!r}."

    def _addressed(self, code):
        for written, real in self._addresses.items():
            code = code.replace(written, real)
        return code

    def _load(self, code, title):
        if title == "pyproject.toml":
            (group,) = tomllib.loads(code)["project"]["entry-points"]
            assert f'"{group}"' in (ROOT / "orchestrator/project/plugins.py").read_text()
        else:
            assert read_config(self._write("loaded.toml", code)).model_fields_set

    def _command(self, line):
        match [self._filled(word) for word in shlex.split(line, comments=True)]:
            case []:
                return ""
            case ["cd", folder]:
                self._monkeypatch.chdir(folder)
            case ["export", *settings]:
                for setting in settings:
                    self._monkeypatch.setenv(*setting.split("=", 1))
            case ["orchestrator", "serve", *arguments]:
                server = Server(Path.cwd(), *(argument for argument in arguments if argument != "&"))
                self._addresses["http://127.0.0.1:8000"] = self._stack.enter_context(server).url
            case ["orchestrator", *arguments, ">", file]:
                Path(file).write_text(self._orchestrator(arguments, line))
            case ["orchestrator", *arguments]:
                return self._orchestrator(arguments, line)
            case ["curl", *_] if not shutil.which("curl"):
                pytest.skip("The rest of this page needs curl.")
            case ["curl", *arguments]:
                return subprocess.check_output(["curl", "--fail", "--noproxy", "*", *arguments], text=True)
            case ["python", "-m", benchmark, *_] if benchmark.startswith("benchmarks."):
                assert find_spec(benchmark), line
            case _:
                pytest.fail(f"Nothing runs: {line}")
        return ""

    def _orchestrator(self, arguments, line):
        ran, expected = self._cli(*arguments), re.search(r"# exits with (\d)", line)
        assert ran.status == (int(expected[1]) if expected else 0), f"{line}\n{ran.out}{ran.err}"
        return ran.out

    def _filled(self, word):
        if word == "KEY":
            return self._cli("public-key").out.strip()
        if word in ("RUN", "ID"):
            latest = self._cli("runs", "--json").json()[0]
            return latest["run_id"] if word == "RUN" else latest["pending"][0]["id"]
        return word


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [page for page in PAGES if "```" in page.read_text()], ids=name)
def test_examples_run(page, cli, write, model, monkeypatch, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("*.db*"))
    blocks = BLOCK.findall(page.read_text())
    assert 2 * len(blocks) == page.read_text().count("```"), "A block is indented, or not closed."
    with ExitStack() as stack:
        reader = Reader(cli, write, monkeypatch, model(handler=scripted).url, stack)
        for language, options, code in blocks:
            reader.follow(language, dict(option.partition("=")[::2] for option in shlex.split(options)), code)


def test_the_calculators_table_is_right():
    rows = re.findall(r"^\| `(.+)` \| `(.+)` \|$", (ROOT / "docs/reference/calculator.md").read_text(), re.MULTILINE)
    calls = [direct(f"t{number}", "calculate", expression=row[0]) for number, row in enumerate(rows)]
    run = orchestrator.run("Calculate", plan=plan(*calls), model=Script())
    assert [str(found.value) for found in run.tasks] == [value for _, value in rows]


def test_every_command_is_documented():
    page = (ROOT / "docs/reference/commands.md").read_text()
    assert [command for command in get_command(app).commands if not re.search(f"`{command}[ `]", page)] == []


def test_every_option_and_setting_is_documented():
    text = "".join(page.read_text() for page in MANUAL)
    options = {param.opts[0] for command in get_command(app).commands.values() for param in command.params}
    assert [option for option in options if option.startswith("--") and option not in text] == []
    assert [key for key in Config.model_fields if not re.search(rf"[`\[]{key}\b", text)] == []


def links(page):
    """Each link within the repository, as the file that it leads to and any heading."""
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text()))
    return [((page.parent / (path or page.name)).resolve(), anchor) for path, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_their_files_and_headings(page):
    assert [path for path, _ in links(page) if not path.exists()] == []
    assert [(path, anchor) for path, anchor in links(page) if anchor and anchor not in anchors(path)] == []


def test_the_contents_list_every_page():
    contents = ROOT / "docs/README.md"
    assert {page.resolve() for page in MANUAL if page != contents} == {path for path, _ in links(contents)}
