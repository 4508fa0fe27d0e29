import pytest

from orchestrator_capabilities.files.decoding import UnreadableError, open_text

WESTERN = ["It’s the firm’s rule.", "A refund is “final” – no exceptions.", "25°C ±2", "Málaga, São Paulo", "€1;€2\n€3"]
CHINESE = ["退货政策", "顾客可以在45天内退货。", "name,city\n1,北京\n2,上海\n"]
OPENINGS = ["", "# ", "***___***###$$$%%% ", "<!DOCTYPE html><p>"]


def read(tmp_path, raw):
    (tmp_path / "a").write_bytes(raw)
    with open_text(tmp_path / "a") as text:
        return text.read()


@pytest.mark.parametrize(
    ("encoding", "texts"),
    [
        *((encoding, WESTERN + CHINESE) for encoding in ("utf-8", "utf-8-sig", "utf-16")),
        ("cp1252", WESTERN),
        ("gb18030", CHINESE),
    ],
)
def test_text_comes_back_as_written(tmp_path, encoding, texts):
    written = [opening + text for opening in OPENINGS for text in texts]
    assert [read(tmp_path, text.encode(encoding)) for text in written] == written


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(tmp_path, encoding):
    assert read(tmp_path, ("Plain words.\n" * 50_000 + "Café au lait").encode(encoding)).endswith("Café au lait")


def test_chinese_names_among_figures_and_english(tmp_path):
    text = "order,city,amount\n" + "".join(
        f"{n},{city},{n}.50\n" for n, city in enumerate(["北京", "Other", "上海"] * 9)
    )
    assert read(tmp_path, text.encode("gb18030")) == text


def test_utf8_outranks_a_declaration_that_is_out_of_date(tmp_path):
    page = '<meta charset="windows-1252">Café 北京'
    assert read(tmp_path, page.encode()) == page


@pytest.mark.parametrize("raw", [bytes(range(256)), "Cut short".encode("utf-16")[:-1]])
def test_what_is_not_text_is_refused(tmp_path, raw):
    with pytest.raises(UnreadableError, match="not text"):
        read(tmp_path, raw)


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Возврат товара возможен в течение 30 дней."),
        ("cp1251", "name,city\n1,Москва\n2,Казань\n"),
        ("cp1250", "miasto,kwota\nŁódź,10\nKraków,20\nGdańsk,5\nWrocław,1\n"),
        ("cp1250", "Vrácení zboží je možné do třiceti dnů."),
        ("cp1253", "πόλη,ποσό\nΑθήνα,10\nΠάτρα,4\n"),
        *(("cp1252", text) for text in ("# naïve", "name\nHélène\nAgnès\n", "item,m²\na,5\n")),
        ("big5", "顧客可以在四十五天內退貨。"),
        ("big5", "name,city\n1,臺北\n2,高雄\n"),
        ("cp932", "返品は三十日以内に可能です。"),
        ("cp949", "반품은 30일 이내에 가능합니다."),
        ("gbk", "name,city\n1,北京\n2,上海\n"),
        *(("cp1252", text) for text in ("id,price\n1,£5\n", "Größe;Preis\n5;3\n", "José,12\nFrançois,3\n", "Muñoz,4")),
    ],
)
def test_short_files_in_common_code_pages(tmp_path, encoding, text):
    assert read(tmp_path, text.encode(encoding)) == text
