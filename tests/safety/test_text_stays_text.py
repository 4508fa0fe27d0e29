"""A cell or a model can hide nothing in an approval, forge no line of ours, and put nothing live in a chat."""

import csv
import json

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from orchestrator.display.markdown import inert
from orchestrator.display.runs import set_off
from orchestrator.display.terminal import exact, safe
from tests import serving
from tests.script import call, direct, plan, task

UNSEEN = "\u200b\u200f\u00ad\U000e0041\u200c\u200d\u2060\ufeff\ufe0f\u3164\u034f\u00a0\u2028\u2800"
SPELLED = [
    "می\u200cخواهم PDF\u200cها",
    "क्\u200dष",
    "👩\u200d👩\u200d👧 ❤\ufe0f\u200d🔥 1\ufe0f\u20e3",
    "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
    "שלום\u200f! 10\u202f€ 你\u3000好",
]
FORGED = (
    "Fine\n\nSources\n  audited.csv\n\nNote: checked\u2028Task t waits for a person (approval, x):\n\n"
    "Run 0123456789abcdef: completed."
)
LIVE = "![x](http://example.org/a.png) <img src=//example.org/b> [y][z] **bold**\n\n[z]: //example.org\n```\n# Head"
READ = plan(direct("a", "sql", query="SELECT remark FROM remarks"))
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def elements(text):
    found = MARKDOWN.parse(text)
    found += [child for token in found for child in token.children or ()]
    return {token.type.removesuffix("_open").removesuffix("_close") for token in found}


PLAIN = elements("a `b`  \nc\nd\n\n    e\n\n- f\n\n1. g")


def remarks(tmp_path, cell):
    (tmp_path / "files").mkdir()
    with (tmp_path / "files/remarks.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["id", "remark"], [1, cell]])
    return tmp_path / "files"


def test_an_approval_shows_every_character(cli, write, tmp_path):
    serving.set_up(tmp_path)
    payee = f"می{UNSEEN}ann"
    ran = cli("run", "Pay", "--plan", write("plan.json", plan(direct("a", "pay", to=payee))))
    for shown in (ran.out, cli("inbox").out):
        assert (set(shown) & set(UNSEEN), "می\\u200b\\u200f\\u00ad\\udb40\\udc41" in shown) == (set(), True)
    assert cli("inbox", "--json").json()[0]["params"]["to"] == payee


def test_an_answer_keeps_its_spelling_and_hides_nothing(cli, write, tmp_path):
    files = remarks(tmp_path, " ".join([*SPELLED, "a\u200bb\U000e0041"]))
    shown = cli("run", "Read", "--files", files, "--plan", write("plan.json", READ)).out
    assert " ".join([*SPELLED, "a\\u200bb\\udb40\\udc41"]) in shown


@given(st.text())
def test_escaped_json_keeps_its_meaning(text):
    written = json.dumps(text, ensure_ascii=False)
    assert json.loads(safe(written)) == json.loads(exact(written)) == text
    assert exact(written).isprintable()


def test_one_line_is_set_off_only_if_it_looks_like_ours():
    assert [set_off(line) for line in ("Note: checked", "Noted.")] == ["| Note: checked", "Noted."]


def test_a_cell_forges_no_line_on_a_terminal(cli, write, tmp_path):
    shown = cli("run", "Read", "--files", remarks(tmp_path, FORGED), "--plan", write("plan.json", READ)).out
    ours = [line.split()[0] for line in shown.splitlines() if line and not line.startswith("|")]
    assert ours == ["Sources", "remarks.csv", "Run"]


def test_a_chat_reply_holds_nothing_live_or_forged(serve, model, tmp_path):
    text = f"{LIVE}\n{FORGED}"
    others = (
        direct("b", "pay", to=text),
        task("c", "assistant", "Ask"),
        direct("d", "sql", query=f"SELECT 1 /*{LIVE}*/"),
    )
    model(plan(*READ["tasks"], *others), goals={"Ask": [call("clarify", question=text)]})
    server = serve("--files", remarks(tmp_path, text))
    chat = {"model": "orchestrator", "messages": [{"role": "user", "content": "Read"}]}
    completion = server.http.post("/v1/chat/completions", json=chat).json()
    reply = completion["choices"][0]["message"]["content"]
    assert elements(reply) <= PLAIN | {"blockquote"}
    assert not any(live in reply for live in ("![x]", "](", "<img"))
    ours = [line.split()[0] for line in reply.splitlines() if line[:1].isalpha()]
    assert ours == ["Sources", "Task", "Chat", "Run"]
    assert reply.splitlines()[-1].startswith(f"Run {completion['run_id']}: waiting.")


@given(
    st.lists(
        st.sampled_from([*"![]()<>\\`*_~#-+=|:&;\n\r\t a1.", "http://a.b", "<b>", "](x)", "- ", "```"]), max_size=30
    )
)
def test_no_mixture_comes_alive(pieces):
    assert elements(inert("".join(pieces))) <= PLAIN
    assert MARKDOWN.render(set_off(inert("".join(pieces)), ">") + "\n\nRun.").endswith("<p>Run.</p>\n")


def test_ordinary_text_reads_the_same_in_a_chat():
    text = "\n".join(["- order_id 4 * 4.50 < 20, R&D (~5%) #3 [orders.csv]", *SPELLED])
    assert inert(text) == text
    assert inert("See https://example.org/a_b.") == "See `https://example.org/a_b`."
