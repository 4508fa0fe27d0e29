"""PDF, Word and HTML files, written by the libraries that users' files come from."""

import subprocess
import sys
import zipfile
from contextlib import closing

import docx
import pypdf
import pytest
from PIL import Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.pdfmetrics import registerFont
from reportlab.pdfgen.canvas import Canvas

from orchestrator_capabilities.documents import Documents
from orchestrator_capabilities.files.folder import list_files

SCAN = None


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "files").mkdir()
    return tmp_path / "files"


def opened(folder):
    return closing(Documents(list_files(folder), folder.parent / "cache"))


def read(folder, name):
    with opened(folder) as documents:
        return [(passage["place"], passage["text"]) for passage in documents.read_document(name).value]


def write_pdf(path, *pages):
    registerFont(UnicodeCIDFont("STSong-Light"))
    canvas = Canvas(str(path))
    for page in pages:
        if page is SCAN:
            canvas.drawImage(ImageReader(Image.new("L", (8, 8))), 0, 0)
        for number, line in enumerate((page or "").splitlines()):
            canvas.setFont("Helvetica" if line.isascii() else "STSong-Light", 12)
            canvas.drawString(72, 720 - 16 * number, line)
        canvas.showPage()
    canvas.save()


def encrypt(path, password):
    writer = pypdf.PdfWriter(clone_from=path)
    writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(path)


def test_a_pdf_cites_its_pages(folder):
    write_pdf(folder / "terms.pdf", "Parcels: 3", "", "每笔退款收取手续\n费，顾客可以退\n货。")
    encrypt(folder / "terms.pdf", "")  # Only against editing, so anyone may open it.
    assert read(folder, "terms") == [
        ("page 1", "Parcels: 3"),
        ("page 3", "每笔退款收取手续\n费，顾客可以退\n货。"),
    ]
    with opened(folder) as documents:
        assert [source.place for source in documents.search_documents("退货").sources] == ["page 3"]
        assert documents.problems() == []


def test_scanned_pages_are_named_and_the_others_read(folder):
    write_pdf(folder / "terms.pdf", "The fee is 4.", SCAN)
    problem = "terms.pdf is read only in part: page 2 is scanned, with pictures but no text. Run it through OCR."
    with opened(folder) as documents:
        output = documents.read_document("terms")
        assert (output.value[0]["text"], output.note, documents.problems()) == ("The fee is 4.", problem, [problem])


def test_word_keeps_headings_lists_and_tables(folder):
    made = docx.Document()
    made.add_heading("Handbook", 0)
    made.add_paragraph("A 2*3 box_set costs ").add_run("4.50").bold = True
    made.add_heading("退货", 2)
    made.add_paragraph("保留收据", "List Bullet")
    made.add_paragraph("Pack it", "List Number")
    made.add_heading("Fees", 2)
    table = made.add_table(3, 2)
    for cell, text in zip(table._cells, ["Zone", "Fee", "North", "5", "", "7"], strict=True):
        cell.text = text
    table.cell(1, 0).merge(table.cell(2, 0))
    made.save(folder / "handbook.docx")
    assert read(folder, "handbook") == [
        ("Handbook", "A 2*3 box_set costs 4.50"),
        ("退货", "* 保留收据\n\n1. Pack it"),
        ("Fees", "| Zone | Fee |\n| --- | --- |\n| North | 5 |\n| North | 7 |"),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030"])
def test_html_keeps_what_a_reader_sees(folder, encoding):
    page = f"""<!DOCTYPE html><meta charset="{encoding}"><title>Shop</title><style>p {{ color: red }}</style>
    <script>track("x")</script><!-- draft --><p hidden>Old fee</p>
    <p>See <a href="https://example.com/a">our&nbsp;terms</a> &amp; 10<sup>2</sup> more.<img src="a.png">
    <h2>运费</h2><table><tr><th>Zone<th>Size<th>Fee<tr><td>北京<td rowspan=2>Small<td>5<tr><td>上海<td>7</table>"""
    (folder / "shop.html").write_bytes(page.encode(encoding))
    assert read(folder, "shop") == [
        ("Shop", "See our\xa0terms & 10^2^ more."),
        ("运费", "| Zone | Size | Fee |\n| --- | --- | --- |\n| 北京 | Small | 5 |\n| 上海 | Small | 7 |"),
    ]


def test_external_references_are_not_followed(folder, tmp_path):
    secret = tmp_path / "secret.txt"
    secret.write_text("swordfish")
    entity = f'<!DOCTYPE x [<!ENTITY s SYSTEM "{secret.as_uri()}">]>'
    (folder / "a.html").write_text(f'<?xml version="1.0"?>{entity}<p>Open &s;</p><iframe src="{secret}"></iframe>')
    made = docx.Document()
    made.add_paragraph("Open HERE")
    made.save(tmp_path / "plain.docx")
    with zipfile.ZipFile(tmp_path / "plain.docx") as plain, zipfile.ZipFile(folder / "b.docx", "w") as linked:
        for name in plain.namelist():
            part = plain.read(name)
            linked.writestr(
                name, part.replace(b"<w:document", f"{entity}<w:document".encode()).replace(b"HERE", b"&s;")
            )
    with opened(folder) as documents:
        assert {passage["file"] for passage in documents.search_documents("open").value} == {"a.html", "b.docx"}
        assert documents.search_documents("swordfish").value == []


def test_unreadable_files_are_named_and_spare_the_rest(folder):
    for name in ("good.pdf", "locked.pdf"):
        write_pdf(folder / name, "The fee is 4.")
    encrypt(folder / "locked.pdf", "secret")
    write_pdf(folder / "scan.pdf", SCAN, SCAN)
    (folder / "cut.pdf").write_bytes((folder / "good.pdf").read_bytes()[:700])
    (folder / "text.docx").write_text("The fee is 5.")
    with zipfile.ZipFile(folder / "inflated.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", " " * 21 * 2**20)
    causes = {
        "cut.pdf": "it is damaged, or is not a PDF",
        "inflated.docx": "it inflates by more than 20 MB",
        "locked.pdf": "it is encrypted",
        "scan.pdf": "page 1 and 1 more are scanned",
        "text.docx": "it is damaged, or is not a Word document",
    }
    with opened(folder) as documents:
        for problem, (name, cause) in zip(documents.problems(), causes.items(), strict=True):
            assert problem.startswith(f"{name} can't be read: {cause}")
        assert [passage["file"] for passage in documents.search_documents("fee").value] == ["good.pdf"]


def test_only_changed_files_are_read_again(folder, monkeypatch):
    write_pdf(folder / "a.pdf", "The fee is 4.", SCAN)
    (folder / "b.md").write_text("The fee is 5.")
    assert read(folder, "b") == [("line 1", "The fee is 5.")]
    monkeypatch.setattr("pypdf.PdfReader", None)
    (folder / "b.md").write_text("The fee is 60.")
    with opened(folder) as documents:
        assert [found["text"] for found in documents.search_documents("fee").value] == [
            "The fee is 4.",
            "The fee is 60.",
        ]
        assert "page 2 is scanned" in documents.problems()[0]


def test_libraries_load_only_when_needed_and_print_nothing(folder, tmp_path):
    (folder / "cut.pdf").write_bytes(b"junk\n%PDF-1.4\n1 0 obj")
    (folder / "link.html").write_text("https://example.com/a")
    (folder / "feed.html").write_text('<?xml version="1.0"?><feed>News</feed>')
    script = f"""
import sys, pathlib
from orchestrator_capabilities import documents, tables
from orchestrator_capabilities.files import folder
assert not {{"pypdf", "mammoth", "bs4", "python_calamine", "chardet"}} & set(sys.modules)
root = pathlib.Path({str(tmp_path)!r})
assert len(documents.Documents(folder.list_files(root / "files"), root / "cache").problems()) == 1
assert "mammoth" not in sys.modules
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "", "")
