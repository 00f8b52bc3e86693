"""A file as people really save it gives the same dataset as a clean one."""

import gzip
import io
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from scipy import sparse

from recsys_core import TailscopeError
from recsys_core.datasets.reading import limits
from tests.logs import dropped, events, frame, pairs

ROWS = [(f"u{n % 4}", f"00{n % 7}", n % 5 + 0.5, 1_700_000_000 + 60 * n) for n in range(24)]
TABLE = frame(*ROWS, columns="user_id item_id rating timestamp")


def text(separator=",", header=True, end="\n"):
    return end.join(separator.join(map(str, row)) for row in [TABLE.columns] * header + ROWS) + end


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook():
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer) as sheets:
        pd.DataFrame({"Notes": ["Exported on Monday"]}).to_excel(sheets, sheet_name="About", index=False)
        dated = TABLE.assign(timestamp=pd.to_datetime(TABLE["timestamp"], unit="s"))
        dated.to_excel(sheets, sheet_name="Sheet2", index=False, startrow=2)
    return buffer.getvalue()


SAME = {
    "semicolons and decimal commas": text(";").replace(".5", ",5"),
    "tabs": text("\t"),
    "bars": text("|"),
    "double colons, no header": text("::", header=False),
    "spaces, no header": text(" ", header=False),
    "runs of spaces": text("   "),
    "no header": text(header=False),
    "space after the comma": text(", "),
    "windows line ends": text(end="\r\n"),
    "old mac line ends": text(end="\r"),
    "mixed line ends": text().replace("\n", "\r\n", 5),
    "all quoted": TABLE.to_csv(index=False, quoting=1),
    "padded title": "Monthly export,,,\n,,,\n" + text(),
    "details above": "Exported by,someone\nPeriod: March\n\n" + text(),
    "group names above": "Who,,What,\n" + text(),
    "excel's hint": "sep=;\n" + text(";"),
    "empty rows and a total": text().replace("\n", "\n\n,,,\n   \n", 3) + "Total,,60,\n",
    "two files joined": text() + text().splitlines()[0],
    "header in words": text().replace("user_id,item_id,rating,timestamp", "Customer ID,PRODUCT ID ,Stars,Order Date"),
    "columns reversed": TABLE.iloc[:, ::-1].to_csv(index=False),
    "saved with its index": TABLE.to_csv(),
    "recbole": "user_id:token\titem_id:token\trating:float\ttimestamp:float\n" + text("\t", header=False),
    "json lines": TABLE.to_json(orient="records", lines=True),
    "json array": TABLE.to_json(orient="records", indent=2),
    "utf-8 with a mark": text().encode("utf-8-sig"),
    "utf-16": text().encode("utf-16"),
    "utf-16 big-endian": text().encode("utf-16-be"),
    "gzip": gzip.compress(text().encode()),
    "zip": zipped(**{"export/log.csv": text(), "README.txt": "x" * 9999, "__MACOSX/._log.csv": "junk"}),
    "gzip in a zip": zipped(**{"log.csv.gz": gzip.compress(text().encode())}),
    "parquet": TABLE.to_parquet(),
    "parquet with dates": TABLE.assign(
        timestamp=pd.to_datetime(TABLE["timestamp"], unit="s", utc=True).dt.tz_convert("Asia/Seoul")
    ).to_parquet(),
    "excel": workbook(),
}


@pytest.mark.parametrize("form", SAME)
def test_a_saved_file_equals_the_clean_one(form, add, write):
    clean, saved = add(TABLE), add(write(SAME[form], "my [1] file's.dat"))
    assert (clean.info.users, clean.info.items, clean.info.events) == (4, 7, 24)
    pd.testing.assert_frame_equal(events(saved), events(clean))
    assert saved.info.digest == clean.info.digest
    assert saved.info.ledger.kept == 24


@pytest.mark.parametrize(
    ("encoding", "title"),
    [
        ("cp1252", "Amélie – Le fabuleux destin"),
        ("cp949", "시네마 천국"),
        ("utf-16", "Гамлет"),
        ("utf-8", "千と千尋の神隠し"),
    ],
)
def test_titles_survive_each_encoding(encoding, title, add, write):
    dataset = add(TABLE, items=write(f"item,title\n000,{title}\n001,Plain\n", "items.csv", encoding))
    assert dataset.titles.tolist()[:2] == [title, "Plain"]


def test_another_encoding_can_be_named(add, write):
    dataset = add(write("user,item\nИван,Гамлет\n", encoding="cp1251"), encoding="cp1251")
    assert pairs(dataset) == {("Иван", "Гамлет")}


def test_ids_are_text(add):
    dataset = add("user,item\na,007\na,7\na,NA\n#b, 7 \nnull,7.0\n")
    assert pairs(dataset) == {("a", "007"), ("a", "7"), ("a", "NA"), ("#b", "7"), ("null", "7.0")}


def test_ids_saved_as_decimals_are_whole_numbers_and_answer_to_both(add):
    dataset = add("user,item\n17850.0,a\n,b\n13047.0,a\n")
    assert pairs(dataset) == {("17850", "a"), ("13047", "a")}
    assert dataset.index("user", "17850.0") == dataset.index("user", 17850)


def test_large_ids_keep_every_digit(add, write):
    big = 9007199254740993
    assert pairs(add(f'{{"user": {big}, "item": "a"}}\n')) == {(str(big), "a")}
    assert pairs(add(pd.DataFrame({"user": [1e15, None], "item": ["a", "b"]}))) == {("1000000000000000", "a")}


@pytest.mark.parametrize(
    "content", ["ann,tea\nbob,tea\nann,jam\n", "cy,fig\nbob,tea\nann,jam\n", "u1,i1\nu2,i2\nu3,i3\n"]
)
def test_an_all_text_table_keeps_its_first_row(content, add):
    assert add(content).info.events == 3


def test_unfamiliar_names_are_still_a_header(add):
    assert pairs(add("wer,was\n1,10\n2,10\n")) == {("1", "10"), ("2", "10")}


def test_a_quoted_field_after_the_sample_loses_its_quotes(add):
    dataset = add("user,item\n" + "a,b\n" * 30_000 + 'c,"d, e"\n')
    assert pairs(dataset) == {("a", "b"), ("c", "d, e")}


def test_stray_quotes_are_plain_text(add, write):
    items = write('id\tname\n000\t"Weird Al" Yankovic\n001\t"Heroes\n002\tPlain\n', "artists.dat")
    assert add(TABLE, items=items).titles.tolist()[:3] == ['"Weird Al" Yankovic', '"Heroes', "Plain"]


def test_a_late_open_quote_is_reported_not_swallowed(add):
    with pytest.raises(TailscopeError, match="quotation mark near line 30,002"):
        add("user,item\n" + "a,b\n" * 30_000 + 'c,"d\ne,f\ng,h\n')


def test_short_and_long_rows_go_in_the_ledger(add):
    dataset = add(text().replace("\n", "\nu9,001\n", 1) + "u9,001,1,2,3\n")
    (drop,) = dataset.info.ledger.drops
    assert (dataset.info.ledger.rows, drop.rows, dataset.info.events) == (26, 2, 24)
    assert drop.examples[0] == "log.csv, line 2: u9,001"


@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_lists(separator, add):
    content = "1 30 10 20\n2 10\n3\n4 20 30 10 40 50\n5 10 20\n".replace(" ", separator)
    unordered, ordered = add(content), add(content, ordered=True)
    assert unordered.info.interactions == 11
    assert unordered.info.split == "random"
    assert ordered.info.split == "user-time"
    assert events(ordered).query("user == '4'")["item"].tolist() == ["20", "30", "10", "40", "50"]


def test_lists_of_one_length_can_be_declared(add):
    assert add("1 5 6 7\n2 5 6 8\n", lists=True).info.interactions == 6


def test_a_publishers_zip_brings_its_tables(add, write):
    members = {
        "ml/ratings.csv": text(),
        "ml/tags.csv": "user_id,item_id,tag\n" + "u0,000,fun\n" * 500,
        "ml/movies.csv": "item_id,title,genres\n000,Up,Comedy|Drama\n",
        "ml/users.csv": "user_id,country\nu0,Peru\n",
    }
    archive = write(zipped(**members), "ml.zip")
    dataset = add(archive)
    assert (dataset.info.events, dataset.titles[0], dataset.segments) == (24, "Up", ["country"])
    assert add(archive, member="tags.csv").info.events == 500


def test_an_archive_writes_nothing_outside_its_folder(add, write, tmp_path):
    assert add(write(zipped(**{f"../../..{tmp_path}/escaped.csv": text()}), "log.zip")).info.events == 24
    assert not (tmp_path / "escaped.csv").exists()


def test_recbole_tables(add, write):
    items = write(
        "item_id:token\tmovie_title:token_seq\tclass:token_seq\n000\tToy Story\tAnimation Comedy\n", "ml.item"
    )
    users = write("user_id:token\tgender:token\nu0\tM\nu1\tF\n", "ml.user")
    dataset = add(SAME["recbole"], items=items, users=users)
    assert (dataset.titles[0], list(dataset.items["categories"][0])) == ("Toy Story", ["Animation", "Comedy"])
    assert dataset.segments == ["gender:token"]


def test_a_line_that_is_not_json_is_counted(add):
    assert dropped(add(SAME["json lines"] + "oops\n")) == {"An empty row": 1}


def test_sparse_matrices_in_any_format_give_the_same_lists(add, workspace):
    rows, columns = [0, 0, 0, 1, 1, 2, 2, 2], [0, 1, 1, 1, 2, 0, 2, 3]
    messy = sparse.coo_array(([1, 1, 1, 1, 1, 1, 1, 0], (rows, columns)))
    clean = sparse.csr_array((messy.toarray() > 0).astype(int))
    lists = [
        workspace.train(add(matrix), "ease").recommend() for matrix in (clean, messy, messy.tocsr(), messy.tocsc())
    ]
    assert len(lists[0]) == 3
    for other in lists[1:]:
        pd.testing.assert_frame_equal(other, lists[0])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"user,item\n", "no rows"),
        (b"one\ntwo\nthree\n", "two columns"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "not a table"),
        (b"PAR1 cut short", "damaged"),
        (b"PK\x03\x04 cut short", "damaged"),
        (gzip.compress(text().encode())[:-20], "damaged"),
        (zipped(**{"README.md": "x", "LICENSE": "y"}), "no table"),
        (b"user,rating,timestamp\na,5,1700000000\n", "which column of log.csv is the item"),
        (b"user,item\n,a\n,b\n", "No user"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_a_plain_message_and_changes_nothing(content, cause, add, write, workspace):
    with pytest.raises(TailscopeError, match=cause):
        add(write(content))
    assert workspace.dataset_names() == ["demo"]


def test_limits_refuse_before_reading(add, write, monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "MAX_ROWS", 20)
    pq.write_table(pa.Table.from_pandas(TABLE), tmp_path / "log.parquet")
    for source in (tmp_path / "log.parquet", text()):
        with pytest.raises(TailscopeError, match="more than 20 rows"):
            add(source)
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 100)
    for form in ("zip", "gzip"):
        with pytest.raises(TailscopeError, match="unpacks to about"):
            add(write(SAME[form]))


IDS = st.text("ab07 ,;\"'#|=é한\t", min_size=1, max_size=6).map(str.strip).filter(bool)


@given(st.lists(st.tuples(IDS, IDS), min_size=1, max_size=12), st.sampled_from(",;\t|"))
@example([("0", "abb한")], ",")
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_any_ids_survive_a_csv(add, rows, separator):
    assert pairs(add(frame(*rows).to_csv(index=False, sep=separator))) == set(rows)
