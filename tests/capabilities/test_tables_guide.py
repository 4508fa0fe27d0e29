"""What models are told about the tables."""

import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator_capabilities.files.folder import read_folder
from orchestrator_capabilities.tables import Tables
from orchestrator_contracts.calls import Focus

FILES = {
    "members.csv": "id,name,town,active\n1,Ada Lind,York,yes\n2,Bo O'Hara,New York,no\n3,Cy Roy,York,yes\n",
    "plants.csv": "plant_id,name,group,price,height_cm\n"
    "1,Red Rose,Shrub,10.5,120\n2,White Rose,Shrub,8,90\n3,Mint,Herb,2,30\n",
    "orders.csv": "order_id,member_id,plant_id,placed,quantity,status\n"
    "11,1,1,2023-03-01,2,sent\n12,1,3,2024-03-09,10,sent\n13,2,2,2024-05-02,1,lost\n14,1,3,2024-06-30,5,sent\n",
}
LIBRARY = """CREATE TABLE Band (Ref INTEGER PRIMARY KEY, Name TEXT);
CREATE TABLE Song (Title TEXT, PlayedBy INT REFERENCES band, Seconds INT, Bytes INT);
INSERT INTO Band VALUES (1, 'The Larks'), (2, 'Owls');
INSERT INTO Song VALUES ('Welcome', 1, 400, 5), ('Greatest Day', 1, 200, 5), ('Night', 2, 310, 5);"""


@pytest.fixture(scope="module")
def sql(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    with closing(sqlite3.connect(folder / "music.sqlite")) as database:
        database.executescript(LIBRARY)
        database.executemany("INSERT INTO Song VALUES (?, 2, 10, 5)", [(f"Etude {n}",) for n in range(70)])
        database.commit()
    with closing(Tables(read_folder(folder).files, tmp_path_factory.mktemp("cache"))) as tables:
        yield tables.capabilities()[0]


def test_notes_give_types_keys_and_matching_cells(sql):
    guide = sql.guide(Focus(goal="How many orders came from york?"))
    assert guide.notes.splitlines()[1].startswith("orders, 4 rows: order_id INT, member_id INT -> members.id")
    assert "PlayedBy INT -> Band.Ref" in guide.notes
    assert "members.town = 'York'" in guide.notes
    assert guide.matched == ["order", "york"]


@pytest.mark.parametrize(("vans", "is_key"), [(["V1", "V2", "V1"], True), (["V1", "V2", "V1", "kg"], False)])
def test_a_first_column_is_a_key_to_one_with_its_name_and_its_values(tmp_path, vans, is_key):
    (tmp_path / "fleet.csv").write_text("unit,colour\nV1,red\nV2,blue\n")
    (tmp_path / "trips.csv").write_text("unit,miles\n" + "".join(f"{van},{n}\n" for n, van in enumerate(vans)))
    with closing(Tables(read_folder(tmp_path).files, tmp_path / ".cache")) as tables:
        assert ("-> fleet.unit" in tables.capabilities()[0].guide(Focus(goal="trips")).notes) is is_key


def test_accidental_words_are_not_matched(sql):
    assert sql.guide(Focus(goal="What is the welcome gift?")).matched == []


def test_many_tables_are_listed_by_name(tmp_path):
    for name in [*"abcdefghijklm", "zebras"]:
        (tmp_path / f"{name}.csv").write_text("stripes\nsome\n")
    notes = Tables(read_folder(tmp_path).files, tmp_path / ".cache").capabilities()[0].guide(Focus(goal="zebras")).notes
    assert notes.splitlines()[1].startswith("zebras,")
    assert notes.endswith("Others, to DESCRIBE: l, m")


def brief(sql, goal, *facts):
    return sql.guide(Focus(goal=goal, facts=list(facts), guided=True)).notes


def test_a_small_model_is_shown_the_tables_that_join_those_it_names(sql):
    assert brief(sql, "Which plants did members in York buy?").splitlines() == [
        "members(id, name, town, active)",
        "orders(order_id, member_id, plant_id, placed DATE, quantity, status)",
        "plants(plant_id, name, `group`, price, height_cm)",
        "Matching cells: members.town = 'York'",
    ]


def test_a_small_model_is_shown_a_columns_values_only_if_the_goal_names_it(sql):
    assert "status 'sent'|'lost'" in brief(sql, "How many orders have a bad status?")


@pytest.mark.parametrize(
    ("goal", "facts", "cells"),
    [
        ("Wer wohnt in new york?", [], "members.town = 'New York'"),
        ("Bo O'Hara住在哪里？", [], "members.name = 'Bo O''Hara'"),
        ("Where does Lind live?", [], "members.name = 'Ada Lind'"),
        ("How tall are the roses?", [], "plants.name = 'Red Rose'; plants.name = 'White Rose'"),
        ("Who plays it?", ["Which is the longest? Greatest Day"], "Song.Title = 'Greatest Day'"),
    ],
)
def test_cells_are_found_whole_in_part_and_from_earlier_results(sql, goal, facts, cells):
    assert brief(sql, goal, *facts).endswith(f"Matching cells: {cells}")


def test_a_goal_that_shares_no_word_is_shown_every_table_that_fits(sql):
    assert all(f"{name}(" in brief(sql, "多少？") for name in ("members", "orders", "plants", "Band", "Song"))


def test_chinese_names_and_cells_are_matched(tmp_path):
    (tmp_path / "客户.csv").write_text("姓名,城市\n王芳,上海\n李雷,北京\n", "utf-8")
    (tmp_path / "库存.csv").write_text("商品,数量\n茶,3\n", "utf-8")
    with closing(Tables(read_folder(tmp_path).files, tmp_path / ".cache")) as tables:
        lines = brief(tables.capabilities()[0], "上海有多少客户？").splitlines()
    assert (lines[0], lines[-1]) == ("客户(姓名, 城市)", "Matching cells: 客户.城市 = '上海'")


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from(["York", "orders", "Mint", "2024", "'", "%", "İ", "多少", "?", ""]), max_size=6).map(
        " ".join
    )
)
def test_any_text_gives_a_short_guide_with_a_table(sql, goal):
    notes = brief(sql, goal)
    assert "(" in notes.splitlines()[0]
    assert len(notes) < 700
