from datetime import UTC, date, datetime

import pytest
from pydantic import BaseModel

from orchestrator import CapabilityError, Context, InputError, capability
from orchestrator_capabilities.files.folder import read_folder
from orchestrator_capabilities.functions import marked
from orchestrator_capabilities.reports import report_capabilities

CONTEXT = Context("run", "task", "key", datetime.now(UTC))


class Window(BaseModel):
    start: date
    label: str = ""


@capability
def readings(name: str, context: Context, count: int = 3, window: Window | None = None):
    """Read a sensor.

    Args:
        name: Which sensor.
    """
    return [name, count, window and window.start.year, context.idempotency_key]


def test_the_manual_comes_from_the_signature_and_docstring():
    manual = marked(readings).manual
    assert (manual.description, manual.effect, manual.approval) == ("Read a sensor.", "read", False)
    assert list(manual.parameters["properties"]) == ["name", "count", "window"]
    assert manual.parameters["properties"]["name"]["description"] == "Which sensor."


@pytest.mark.parametrize(
    ("params", "result"),
    [
        ({"name": 23}, ["23", 3, None, "key"]),
        ({"name": "a", "count": "4"}, ["a", 4, None, "key"]),
        ({"name": "a", "count": None}, ["a", 3, None, "key"]),
        ({"name": "a", "count": [{"n": 9}]}, ["a", 9, None, "key"]),
        ({"name": "a", "window": '{"start": "2026-01-02", "label": 5}'}, ["a", 3, 2026, "key"]),
        ({"name": '{"json": 1}'}, ['{"json": 1}', 3, None, "key"]),
    ],
)
async def test_params_are_coerced_where_they_have_one_meaning(params, result):
    found = marked(readings)
    assert await found.invoke(found.check(params), CONTEXT) == result


@pytest.mark.parametrize(
    "params", [{}, {"name": "a", "count": 2.5}, {"name": "a", "count": True}, {"name": "a", "context": "mine"}]
)
def test_other_params_are_refused(params):
    with pytest.raises(CapabilityError):
        marked(readings).check(params)


def test_mistakes_in_a_function_are_named():
    def finish(): ...
    def spread(*values): ...
    def opaque(connection: type(CONTEXT.now.tzinfo)): ...
    def fine(): ...

    for function, options in ((finish, {}), (spread, {}), (opaque, {}), (fine, {"effect": "wrote"})):
        with pytest.raises(InputError, match=function.__name__):
            capability(**options)(function)


@pytest.mark.parametrize("name", ["../out.md", "/tmp/out.md", "a/b.md", "a\\b.md", ".hidden", "tools.py", "a.md\n", ""])
def test_a_report_stays_inside_its_folder(tmp_path, name):
    with pytest.raises(CapabilityError):
        report_capabilities(tmp_path)[0].check({"name": name, "text": "x"})


async def test_a_report_neither_overwrites_nor_follows_a_link(tmp_path):
    (report,) = report_capabilities(tmp_path / "out")
    await report.invoke(report.check({"name": "a", "text": "first"}), CONTEXT)
    (tmp_path / "out/link.md").symlink_to(tmp_path / "elsewhere")
    for name in ("a.md", "link.md"):
        with pytest.raises(CapabilityError, match="exists"):
            await report.invoke({"name": name, "text": "second"}, CONTEXT)
    assert (tmp_path / "out/a.md").read_text() == "first"
    assert not (tmp_path / "elsewhere").exists()


def test_a_folder_does_not_reach_outside_itself(tmp_path, write):
    write("data/sub/a.csv", "x")
    write("data/.git/b.csv", "x")
    (tmp_path / "data/leak.csv").symlink_to(write("private/c.csv", "x"))
    (tmp_path / "data/more").symlink_to(tmp_path / "private")
    assert [file.name for file in read_folder(tmp_path / "data").files] == ["sub/a.csv"]
