"""The manual's examples run."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import openai
import pytest
from typer.main import get_command

import orchestrator
from orchestrator.cli import app
from orchestrator.project.config import read_config
from tests.script import call, direct, finish, plan, task

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXT = "\n".join(page.read_text() for page in PAGES)
COUNTING = plan(direct("a", "sql", query="SELECT country, count(*) FROM customers GROUP BY 1 ORDER BY 2 DESC LIMIT 1"))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.fixture
def named_files(write, shop, tmp_path):
    shutil.copytree(shop, tmp_path / "examples/shop")
    for name, content in re.findall(r'```\w+ title="(.+?)"\n(.*?)```', TEXT, re.DOTALL):
        write(name, content)


@pytest.mark.parametrize("code", re.findall(r"```python\n(.*?)```", TEXT, re.DOTALL), ids=lambda code: code.split()[1])
def test_python_examples_run(named_files, write, model, code):
    model(COUNTING)
    assert runpy.run_path(write("example.py", code))["orchestrator" if "import orchestrator" in code else "main"]


def test_the_example_plan_runs(named_files, cli, model):
    model(goals={"fee": [call("search_documents", query="restocking fee"), finish("4.50 euros")]})
    ran = cli("run", "Go", "--files", "examples/shop", "--plan", "plan.json")
    assert (ran.status, "| Spain | 3 |" in " ".join(ran.out.split()), "4.50" in ran.out) == (0, True, True)


def test_the_example_specialist_is_used(named_files, cli, model):
    located = call("parcel_status", order=1031) | {"final": True}
    model(plan(task("t", "courier", "Where is it?")), goals={"Where": [located]})
    (found,) = cli("run", "Where is the parcel of order 1031?", "--json").json()["tasks"]
    assert (found["agent"], found["value"]) == ("courier", "at the depot")


def test_the_evaluation_commands_run(named_files, cli, model, tmp_path):
    shutil.copy(ROOT / "examples/shop-cases.jsonl", tmp_path / "examples")
    model(COUNTING)
    (script,) = blocks("evaluation.md", "sh")
    commands = filter(None, (shlex.split(line, comments=True) for line in script.splitlines()))
    # One plan gets most cases wrong, and the same ones each time.
    assert [cli(*command[1:]).status for command in commands] == [1, 0, 0]


def test_the_example_case_is_scored(cli, model, write, shop):
    model(COUNTING)
    (case,) = blocks("evaluation.md", "json")
    assert cli("eval", write("cases.jsonl", case), "--files", shop).status == 0


@pytest.mark.parametrize(
    "page", ["a2a.md", "adapters.md", "databases.md", "integrations.md", "models.md", "service.md"]
)
def test_example_configuration_is_valid(write, page):
    assert read_config(write("orchestrator.toml", "\n".join(blocks(page, "toml")))).model_fields_set


def test_the_client_and_chat_examples_run(serve, model, write):
    write("sales.csv", "total\n5\n7\n")
    model(plan(direct("a", "sql", query="SELECT sum(total) FROM sales")))
    url, names = serve().url, {"orchestrator": orchestrator, "openai": openai, "KEY": "unused"}
    for code in blocks("integrations.md", "py"):
        assert "http://127.0.0.1:8000" in code
        exec(code.replace("http://127.0.0.1:8000", url), names)
    assert (names["run"].tasks[0].status, "12" in names["run"].answer) == ("completed", True)
    assert names["reply"].run_id in names["reply"].choices[0].message.content


def test_every_command_is_documented():
    page = (ROOT / "docs/commands.md").read_text()
    assert [name for name in get_command(app).commands if not re.search(f"`{name}[ `]", page)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_their_headings(page):
    def anchors(name):
        headings = re.findall(r"^#+ (.+)", (page.parent / (name or page.name)).read_text(), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

    links = re.findall(r"\]\((?!http)([^)#]*)#([^)]+)\)", page.read_text())
    assert [(name, anchor) for name, anchor in links if anchor not in anchors(name)] == []
