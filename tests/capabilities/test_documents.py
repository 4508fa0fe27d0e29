import os
import textwrap
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from orchestrator_capabilities.capability import Context
from orchestrator_capabilities.documents import Documents
from orchestrator_capabilities.documents.passages import MAX_CHARACTERS
from orchestrator_capabilities.files.folder import read_folder
from orchestrator_contracts.calls import Focus, Source
from orchestrator_contracts.errors import CapabilityError

DELIVERY = "Delivery costs 4.50 euros per order. Parcels to Málaga go by Rapidex."
POLICIES = {
    "shipping.md": f"# Shipping\n\nWe ship on weekdays.\n\n## Fees\n\n{DELIVERY}\n",
    "legal/returns.txt": "Chairs may be returned within 30 days.\n",
    "退货.md": "# 退货政策\n\n顾客可以在45天内退货。每笔退款收取1.75元手续费。\n",
    "orders.csv": "delivery,fee\n1,2\n",
}


@pytest.fixture
def open_folder(tmp_path):
    opened = []

    def open_folder(files):
        (tmp_path / "files").mkdir(exist_ok=True)
        for name, content in files.items():
            path = tmp_path / "files" / name
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        opened.append(Documents(read_folder(tmp_path / "files").files, tmp_path / "cache"))
        return opened[-1]

    yield open_folder
    for documents in opened:
        documents.close()


def texts(output):
    return [passage["text"] for passage in output.value]


def guide(documents, goal, guided=True):
    return documents.capabilities()[0].guide(Focus(goal=goal, guided=guided))


async def test_search_cites_the_passage(open_folder):
    search, read, _ = open_folder(POLICIES).capabilities()
    assert (search.manual.name, read.manual.name) == ("search_documents", "read_document")
    context = Context("run", "task", "key", datetime(2024, 1, 1, tzinfo=UTC))
    output = await search.invoke(search.check({"query": "What is the delivery fee?"}), context)
    assert output.value == [{"file": "shipping.md", "place": "Fees, line 7", "text": DELIVERY}]
    assert output.sources == [Source(name="shipping.md", place="Fees, line 7", excerpt=DELIVERY)]
    assert output.operands == []


@pytest.mark.parametrize(
    ("query", "file"),
    [
        ("退款的手续费是多少？", "退货.md"),
        ("returning a chair", "legal/returns.txt"),
        ("legal", "legal/returns.txt"),
        ("MALAGA", "shipping.md"),
        ('text: "delivery NEAR( NOT * ^ -', "shipping.md"),
    ],
)
def test_search_finds(open_folder, query, file):
    assert open_folder(POLICIES).search_documents(query).value[0]["file"] == file


def test_search_drops_far_weaker_passages(open_folder):
    others = {f"{n}.md": "Ask at the desk." for n in range(6)} | {"weak.md": "An order has a number, and a date."}
    assert texts(open_folder(POLICIES | others).search_documents("delivery cost of an order to Malaga")) == [DELIVERY]


@pytest.mark.parametrize("files", [POLICIES, {}])
def test_nothing_found(open_folder, files):
    documents = open_folder(files)
    assert documents.search_documents("zebra").value == []
    assert "No passage" in documents.search_documents("zebra").note
    assert guide(documents, "zebra").matched == []
    with pytest.raises(CapabilityError, match="no word to search for"):
        documents.search_documents("what is it?")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_saved_in_other_ways(open_folder, encoding, newline):
    documents = open_folder({"a.MD": POLICIES["shipping.md"].replace("\n", newline).encode(encoding)})
    assert documents.search_documents("Rapidex").value == [{"file": "a.MD", "place": "Fees, line 7", "text": DELIVERY}]


def test_headings_and_lines(open_folder):
    page = "---\nowner: Ana\n---\nTitle\n=====\n\n- one\n```\n# code\n```\n## Empty\n## Last\n\nRuled off.\n---\nend"
    found = open_folder({"a.md": page}).read_document("a.md").value
    assert [(passage["place"], passage["text"]) for passage in found] == [
        ("line 2", "owner: Ana"),
        ("Title, line 7", "- one\n```\n# code"),
        ("Empty, line 11", "Empty"),
        ("Last, line 12", "Last"),
        ("Ruled off., line 14", "Ruled off.\n---\nend"),
    ]


def test_a_long_table_repeats_its_header(open_folder):
    header = "| Depot | Postage |\n|---|---|\n"
    documents = open_folder({"a.md": header + "".join(f"| Depot {n} | 0.5 |\n" for n in range(100, 300))})
    assert texts(documents.search_documents("250"))[0].startswith(header + "| Depot 2")
    found = guide(documents, "postage of depot 250")
    assert (found.gist.endswith('"| Depot 250 | 0.5 |"'), found.matched) == (True, ["postag", "depot", "250"])


@pytest.mark.parametrize(
    "text",
    [
        textwrap.fill(" ".join(f"Rule {n} holds here." for n in range(500))),
        " ".join(f"word{n}" for n in range(1500)),
        "顾客可以在四十五天内退货" * 500,
    ],
    ids=["wrapped", "no stops", "no spaces"],
)
def test_pages_are_bounded_and_hold_everything(open_folder, text):
    documents = open_folder({"long.txt": text})
    pages = int(documents.read_document("long").note.removeprefix("Page 1 of ").rstrip("."))
    found = [passage for page in range(pages) for passage in documents.read_document("long", page + 1).value]
    assert max(len(passage["text"]) for passage in found) <= MAX_CHARACTERS
    assert "".join("".join(passage["text"] for passage in found).split()) == "".join(text.split())
    for passage in found:
        assert passage["text"].split()[0] in text.split("\n")[int(passage["place"].removeprefix("line ")) - 1]
    for page in (0, pages + 1):
        with pytest.raises(CapabilityError, match=f"from 1 to {pages}"):
            documents.read_document("long", page)


def test_read_by_name(open_folder):
    documents = open_folder(POLICIES | {"old/shipping.md": "Old.", "empty.md": ""})
    assert texts(documents.read_document("Returns")) == ["Chairs may be returned within 30 days."]
    assert texts(documents.read_document("shipping.md")) == ["We ship on weekdays.", DELIVERY]
    assert documents.read_document("empty").note == "empty.md is empty."
    for name, message in [("shipping", "Several"), ("shiping.md", "mean 'shipping.md'"), ("../x", "documents are")]:
        with pytest.raises(CapabilityError, match=message):
            documents.read_document(name)


def test_an_unreadable_file_is_named_and_the_rest_work(open_folder, tmp_path):
    documents = open_folder(POLICIES | {"binary.txt": bytes(range(256)) * 8, "gone.md": "Soon gone."})
    (tmp_path / "files/gone.md").unlink()
    assert documents.problems() == [
        "binary.txt can't be read: it is not text in a known encoding. Save it as UTF-8.",
        "gone.md can't be read: No such file or directory.",
    ]
    assert texts(documents.search_documents("Rapidex")) == [DELIVERY]
    with pytest.raises(CapabilityError, match="not text"):
        documents.read_document("binary.txt")


def test_the_index_is_reused_until_a_file_changes(open_folder, tmp_path):
    first = open_folder({"a.md": "The fee is 4."})
    assert not (tmp_path / "cache").exists()
    assert texts(first.search_documents("fee")) == ["The fee is 4."]
    path = tmp_path / "files/a.md"
    modified, (index,) = path.stat().st_mtime_ns, (tmp_path / "cache").iterdir()
    built = index.stat().st_ino
    path.write_text("The fee is 4.")
    assert (texts(open_folder({}).search_documents("fee")), index.stat().st_ino) == (["The fee is 4."], built)
    path.write_text("The fee is 5.")
    os.utime(path, ns=(modified, modified))
    assert texts(open_folder({}).search_documents("fee")) == ["The fee is 5."]
    assert texts(open_folder({"a.md": "The fee is 60."}).search_documents("fee")) == ["The fee is 60."]
    assert texts(first.search_documents("fee")) == ["The fee is 4."]
    assert len(list((tmp_path / "cache").iterdir())) == 1


def test_a_damaged_index_is_built_again(open_folder, tmp_path):
    open_folder(POLICIES).problems()
    next((tmp_path / "cache").iterdir()).write_bytes(b"damaged" * 100)
    assert texts(open_folder({}).search_documents("Rapidex")) == [DELIVERY]


def test_works_without_a_cache(open_folder, tmp_path):
    (tmp_path / "cache").write_text("a file in the way")
    assert texts(open_folder(POLICIES).search_documents("Rapidex")) == [DELIVERY]


def test_threads_and_instances_share_a_cache(open_folder):
    instances = [open_folder(POLICIES), open_folder({}), open_folder({})]
    with ThreadPoolExecutor(9) as pool:
        found = list(pool.map(lambda documents: texts(documents.search_documents("Rapidex")), instances * 9))
    assert found == [[DELIVERY]] * 27


def test_guide_matches_one_sentence_with_its_headings(open_folder):
    goal = "What is the shipping fee for delivery of an order to Malaga?"
    found = guide(open_folder(POLICIES), goal)
    assert found.matched == ["ship", "fee", "deliveri", "order"]
    assert found.gist.endswith('"Delivery costs 4.50 euros per order."')
    assert found.openings == [{"query": goal}]


def test_a_large_model_is_shown_some_names_the_likeliest_first(open_folder):
    found = guide(open_folder(POLICIES | {f"{n}.md": "Nothing." for n in range(30)}), "delivery", guided=False)
    assert found.notes.startswith("Documents: shipping.md, 0.md")
    assert found.notes.endswith(" and 13 more")
    assert found.matched == ["deliveri"]
