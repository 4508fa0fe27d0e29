"""The manual's examples run."""

import re
import runpy
import shutil
from pathlib import Path

import pytest
from typer.main import get_command

from orchestrator.cli import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXT = "\n".join(page.read_text() for page in PAGES)


@pytest.fixture
def named_files(write, shop, tmp_path):
    shutil.copytree(shop, tmp_path / "examples/shop")
    for name, content in re.findall(r'```\w+ title="(.+?)"\n(.*?)```', TEXT, re.DOTALL):
        write(name, content)


@pytest.mark.parametrize("code", re.findall(r"```python\n(.*?)```", TEXT, re.DOTALL), ids=lambda code: code.split()[1])
def test_python_examples_run(named_files, write, code):
    assert runpy.run_path(write("example.py", code))["orchestrator" if "import orchestrator" in code else "main"]


def test_the_example_plan_runs(named_files, cli):
    ran = cli("run", "Go", "--files", "examples/shop", "--plan", "plan.json")
    assert (ran.status, "Customers in Spain: 3" in ran.out, "4.50" in ran.out) == (0, True, True)


def test_the_example_specialist_is_used(named_files, cli, model, tmp_path):
    model(handler=lambda body: {"action": "parcel_status", "params": {"order": 1031}})
    with (tmp_path / "orchestrator.toml").open("a") as config:
        config.write("[models.scripted]\nguided = true")
    (task,) = cli("run", "Where is the parcel of order 1031?", "--json").json()["tasks"]
    assert (task["agent"], task["value"]) == ("courier", "at the depot")


def test_every_command_is_documented():
    page = (ROOT / "docs/commands.md").read_text()
    assert [name for name in get_command(app).commands if not re.search(f"`{name}[ `]", page)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
