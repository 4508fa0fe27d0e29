"""PDF, Word, HTML, e-mail and XML files, written by the libraries that users' files come from."""

import subprocess
import sys
import zipfile
from contextlib import closing
from email.message import EmailMessage

import docx
import pypdf.annotations
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.pdfmetrics import registerFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table

from orchestrator_capabilities.documents import Documents
from orchestrator_capabilities.files.folder import read_folder

SCAN = None


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "files").mkdir()
    return tmp_path / "files"


def opened(folder):
    return closing(Documents(read_folder(folder).files, folder.parent / "cache"))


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
assert len(documents.Documents(folder.read_folder(root / "files").files, root / "cache").problems()) == 1
assert "mammoth" not in sys.modules
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "", "")


def text_of(folder, name):
    return "\n\n".join(text for _, text in read(folder, name))


@pytest.mark.parametrize("style", [[("GRID", (0, 0), (-1, -1), 1, "black")], [("ALIGN", (1, 0), (-1, -1), "RIGHT")]])
def test_a_pdf_table_keeps_each_figure_in_its_column(folder, style):
    rows = [["", "Net", "Tax"], ["San Marino", "1,234,567.00", "1"], ["Italy", "", "9.00"], ["Italy", "9.00", ""]]
    SimpleDocTemplate(str(folder / "a.pdf")).build([Table(rows, colWidths=90, style=style)])
    rows.insert(1, ["---"] * 3)
    assert text_of(folder, "a").splitlines() == [f"| {' | '.join(row)} |" for row in rows]


def test_a_long_pdf_table_repeats_its_header(folder):
    rows = [["Country", "Net", "Tax"], *([f"Country number {n}", "", "9.00"] for n in range(30))]
    SimpleDocTemplate(str(folder / "a.pdf")).build([Table(rows, colWidths=120)])
    last = read(folder, "a")[-1][1]
    assert last.startswith("| Country | Net | Tax |") and last.endswith("| Country number 29 |  | 9.00 |")
    assert "number 0" not in last


def test_columns_of_prose_in_a_pdf_are_no_table(folder):
    columns = [["Refunds are paid", "in thirty days."], ["Delivery is free", "above fifty."], ["Call us", "at nine."]]
    canvas = Canvas(str(folder / "a.pdf"))
    for across, lines in enumerate(columns):
        for down, line in enumerate(lines):
            canvas.drawString(72 + 160 * across, 700 - 14 * down, line)
    canvas.save()
    assert text_of(folder, "a").splitlines() == [line for lines in columns for line in lines]


def test_what_is_filled_into_a_pdf_is_read(folder):
    canvas = Canvas(str(folder / "a.pdf"))
    canvas.drawString(72, 700, "Amount due:")
    form = canvas.acroForm
    form.textfield(name="Text1", value="482.60", x=160, y=692, height=20)
    form.textfield(name="blank", y=650)
    form.textfield(name="internal", value="17", y=600, annotationFlags="hidden")
    form.checkbox(name="c1", tooltip="Paid", checked=True, y=550)
    form.checkbox(name="Disputed", checked=False, y=500)
    form.radio(name="Method", value="card", selected=False, y=450)
    form.radio(name="Method", value="cash", selected=True, y=400)
    form.choice(name="Currency", value="EUR", options=["USD", "EUR"], y=350)
    canvas.linkURL("https://example.com", (0, 0, 9, 9))
    canvas.save()
    writer = pypdf.PdfWriter(clone_from=folder / "a.pdf")
    writer.add_annotation(0, pypdf.annotations.FreeText(text="Paid in May", rect=(72, 200, 200, 220)))
    writer.write(folder / "a.pdf")
    assert list(filter(None, text_of(folder, "a").splitlines())) == [
        "Amount due:",
        "Amount due (Text1): 482.60",
        "Paid: Yes",
        "Method: cash",
        "Currency: EUR",
        "Note: Paid in May",
    ]


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def math(tag, text):
    return f"<m:{tag}><m:r><m:t>{text}</m:t></m:r></m:{tag}>"


def paragraph(inside):
    return parse_xml(f'<w:p {nsdecls("w", "m")} xmlns:v="urn:schemas-microsoft-com:vml">{inside}</w:p>')


@pytest.mark.parametrize(
    ("inside", "shown"),
    [
        (math("oMath", "0.02×amount"), "0.02×amount"),
        (f"<m:oMathPara><m:oMath><m:f>{math('num', 1)}{math('den', 2)}</m:f></m:oMath></m:oMathPara>", "(1)/(2)"),
        (
            f"<m:oMath><m:sSup><m:e><m:d>{math('e', '1+r')}</m:d></m:e>{math('sup', 12)}</m:sSup></m:oMath>",
            "(1+r)^(12)",
        ),
        (f"<m:oMath><m:rad><m:deg/>{math('e', 2)}</m:rad></m:oMath>", "√(2)"),
        (run("9", "<w:vanish/>") + run("5", '<w:vanish w:val="0"/>'), "5"),
        (run("9", '<w:rStyle w:val="Aside"/>') + run("5"), "5"),
        (f"<w:del>{run(9)}</w:del><w:moveFrom>{run(8)}</w:moveFrom><w:ins>{run(5)}</w:ins>", "5"),
        (f'<w:fldSimple w:instr="DOCPROPERTY Fee">{run(5)}</w:fldSimple>', "5"),
    ],
)
def test_word_reads_as_it_is_shown(folder, inside, shown):
    made = docx.Document()
    hidden = made.styles.add_style("Unseen", docx.enum.style.WD_STYLE_TYPE.CHARACTER)
    hidden.font.hidden = True
    made.styles.add_style("Aside", hidden.type).base_style = hidden
    made.element.body.insert(0, paragraph(run("The late fee is ") + inside + run(" per month.")))
    made.save(folder / "a.docx")
    assert text_of(folder, "a") == f"The late fee is {shown} per month."


def test_word_margins_text_boxes_and_footnotes_are_read(folder):
    made = docx.Document()
    section = made.sections[0]
    section.header.paragraphs[0].text = "SUPERSEDED\t<2023>"
    section.header.paragraphs[0].add_run("Ask Ann").font.hidden = True
    section.header._element.append(paragraph('<w:r><w:pict><v:textpath string="DRAFT"/></w:pict></w:r>'))
    section.footer.paragraphs[0].text = "Prices exclude tax"
    section.first_page_header.paragraphs[0].text = section.even_page_footer.paragraphs[0].text = "Switched off"
    box = f"<v:shape><v:textbox><w:txbxContent><w:p>{run('Boxed')}</w:p></w:txbxContent></v:textbox></v:shape>"
    note = '<w:r><w:footnoteReference w:id="1"/></w:r>'
    made.element.body.insert(0, paragraph(f"{run('Fees')}{note}<w:r><w:pict>{box}</w:pict></w:r>"))
    made.save(folder / "a.docx")
    with zipfile.ZipFile(folder / "a.docx", "a") as archive:
        footnote = f'<w:footnote w:id="1"><w:p>{run("Yearly")}{run("Secret", "<w:vanish/>")}</w:p></w:footnote>'
        archive.writestr("word/footnotes.xml", f"<w:footnotes {nsdecls('w')}>{footnote}</w:footnotes>")
    assert text_of(folder, "a").split("\n\n") == [
        "Page header: SUPERSEDED <2023> DRAFT",
        "Page footer: Prices exclude tax",
        "Fees^[1]^",
        "Boxed",
        "1. Yearly ↑",
    ]


def test_html_leaves_out_what_is_hidden_and_keeps_what_opens_on_a_click(folder):
    (folder / "a.html").write_text("""<style>.answer { display: none } .open .answer { display: block }</style>
    <body style="display:none"><p style="DISPLAY : none !important">No<p style="visibility:hidden">No</p>
    <div style="color: red; display:none"><p>No</div><dialog>No</dialog><p class="answer">One
    <p style="backface-visibility:hidden"><input type="checkbox" checked> Two""")
    assert text_of(folder, "a").split() == ["One", "☒", "Two"]


def test_an_email_that_declares_no_encoding(folder):
    (folder / "a.eml").write_bytes("Subject: Bill\n\nDue: £482.60, merci à vous".encode("cp1252"))
    assert text_of(folder, "a").endswith("Due: £482.60, merci à vous")


@pytest.mark.parametrize(
    ("declaration", "encoding", "text"),
    [
        ('<meta charset="windows-1250">', "cp1250", "Łódź"),
        ('<meta http-equiv="Content-Type" content="text/html; charset=iso-8859-2">', "iso8859-2", "Vrácení zboží"),
        ('<meta charset="iso-8859-1">', "cp1252", "It’s €5 at the café"),
        ('<meta charset="windows-1252">', "utf-8", "Café 北京"),
        ("", "cp1252", "It costs £5"),
    ],
)
def test_html_is_read_in_the_encoding_that_it_declares(folder, declaration, encoding, text):
    (folder / "a.html").write_bytes(f"{declaration}<p>{text}".encode(encoding))
    assert text_of(folder, "a") == text


def test_an_email_gives_its_headers_its_body_once_and_its_attachments_names(folder):
    earlier, mail = EmailMessage(), EmailMessage()
    earlier["Subject"] = "Order"
    earlier.set_content("Две коробки", charset="koi8-r", cte="base64")
    mail["Subject"], mail["From"] = "Rechnung für März", "ann@example.com"
    mail.set_content("See the HTML.")
    mail.add_alternative('<p style="display:none">Preview</p><p>Total: <b>482.60 €</b></p>', subtype="html")
    mail.add_attachment(b"%PDF", "application", "pdf", filename="März.pdf")
    mail.add_attachment("Not the body", filename="terms.txt")
    mail.add_attachment(earlier)
    (folder / "a.eml").write_bytes(mail.as_bytes())
    assert text_of(folder, "a").split("\n\n") == [
        "Subject: Rechnung für März\nFrom: ann@example.com",
        "Total: 482.60 €",
        "Attachment, not read: März.pdf",
        "Attachment, not read: terms.txt",
        "Subject: Order",
        "Две коробки",
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "windows-1250"])
def test_xml_gives_each_value_under_its_names(folder, encoding):
    invoice = f"""<?xml version="1.0" encoding="{encoding}"?><!DOCTYPE Invoice [<!ENTITY city "Łódź">]>
    <Invoice xmlns="urn:a" xmlns:c="urn:c"><!-- draft --><c:City>&city;</c:City><Line sku="A1"/>
    <Note>Pay <b>now</b> &amp;\n# <![CDATA[<save>]]></Note>
    <Total><c:Due currency="EUR">482.60</c:Due></Total></Invoice>"""
    (folder / "a.xml").write_bytes(invoice.encode(encoding))
    assert text_of(folder, "a").splitlines() == [
        "- Invoice/City: Łódź",
        "- Invoice/Line: (sku: A1)",
        "- Invoice/Note: Pay now & # <save>",
        "- Invoice/Total/Due: 482.60 (currency: EUR)",
    ]


def test_xml_entities_reach_no_file_and_fill_no_memory(folder, tmp_path):
    (tmp_path / "secret.txt").write_text("swordfish")
    (folder / "a.xml").write_text(f'<!DOCTYPE a [<!ENTITY s SYSTEM "{(tmp_path / "secret.txt").as_uri()}">]><a>&s;</a>')
    growing = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(7))
    (folder / "b.xml").write_text(f'<!DOCTYPE a [<!ENTITY e0 "swordfish ">{growing}]><a>&e7;</a>')
    with opened(folder) as documents:
        assert documents.search_documents("swordfish").value == []
        assert ["is not XML" in problem for problem in documents.problems()] == [True, True]


def test_an_invisible_cell_keeps_its_column(folder):
    (folder / "a.html").write_text('<table><tr><th>Net<th>Tax<tr><td style="visibility: hidden">5<td>9</table>')
    assert text_of(folder, "a").endswith("\n|  | 9 |")


def test_justified_prose_in_a_pdf_is_no_table(folder):
    prose = "Notwithstanding any earlier correspondence, a reimbursement is paid to the policyholder in a month. " * 4
    justified = Paragraph(prose, ParagraphStyle("justified", alignment=4))
    SimpleDocTemplate(str(folder / "a.pdf"), rightMargin=330).build([justified])
    assert text_of(folder, "a").split() == prose.split()
