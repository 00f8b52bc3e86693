"""Times, numbers and attributes."""

import numpy as np
import pandas as pd
import pytest

from recsys_core import TailscopeError
from recsys_core.datasets.reading import tables
from tests.logs import dropped, events, frame

MOMENTS = pd.to_datetime(["2024-01-31 14:05:00", "2024-02-01 09:30:00", "2023-12-05 00:00:00"]).as_unit("ns")


def times_of(add, cells, name="time", **options):
    log = frame(*[("u", f"i{n}", cell) for n, cell in enumerate(cells)], columns=f"user item {name}")
    dataset = add(log.to_csv(index=False), **options)
    return events(dataset).sort_values("item")["time"].tolist(), dataset


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d.%m.%Y %H:%M:%S",
        "%m-%d-%y %H:%M",
        "%d %b %Y %H:%M",
        "%B %d, %Y %H:%M",
        "%Y%m%d%H%M%S",
        "%Y.%m.%d %H:%M",
        "%Y-%m-%d %I:%M:%S %p",
        "%Y-%m-%d %H:%M:%S UTC",
        "%a, %d %b %Y %H:%M:%S +0000",
    ],
)
def test_date_spellings(spelling, add):
    assert times_of(add, MOMENTS.strftime(spelling))[0] == list(MOMENTS.asi8)


@pytest.mark.parametrize("unit", [10**9, 10**6, 10**3, 1])
def test_epochs_keep_their_last_digit(unit, add):
    cells = [MOMENTS.asi8[0] // unit + step for step in (2, 0, 1)]
    assert times_of(add, cells)[0] == [cell * unit for cell in cells]


def test_fractions_and_offsets_are_exact(add):
    assert times_of(add, ["1700000000.000000002", "1.7e9"])[0] == [1700000000 * 10**9 + 2, 1700000000 * 10**9]
    cells = ["2024-01-31T19:35:00.000000001+05:30", "2024-01-31 10:35:00-0330", "2024-01-31 15:05:00+01"]
    assert times_of(add, cells)[0] == [MOMENTS.asi8[0] + 1, MOMENTS.asi8[0], MOMENTS.asi8[0]]


def test_periods_and_spreadsheet_days(add):
    times, dataset = times_of(add, [3, 1, 2])
    assert (np.argsort(times).tolist(), dataset.info.clock) == ([1, 2, 0], "period")
    assert times_of(add, [45322.5], name="date")[0] == [pd.Timestamp("2024-01-31 12:00").as_unit("ns").value]


def test_day_and_month_that_could_swap_are_asked_about(add):
    cells = ["01/02/2024", "03/01/2024"]
    with pytest.raises(TailscopeError, match="01/02/2024 can be read day first or month first"):
        times_of(add, cells)
    assert np.diff(times_of(add, cells, date_order="day-first")[0]) < 0
    assert np.diff(times_of(add, cells, date_order="month-first")[0]) > 0
    with pytest.raises(TailscopeError, match="mixes day-first and month-first"):
        times_of(add, ["13/01/2024", "01/13/2024"])


def test_one_late_date_settles_day_and_month(add):
    _, dataset = times_of(add, ["01/02/2024"] * tables.SAMPLE_ROWS + ["01/13/2024"])
    assert dataset.info.recipe.date_order == "month-first"


def test_a_few_unreadable_times_are_dropped_and_many_are_refused(add):
    _, dataset = times_of(add, ["2024-01-31"] * 30 + ["soon", ""])
    assert dropped(dataset) == {"No readable time": 2}
    assert "'soon'" in dataset.info.ledger.notes[0]
    with pytest.raises(TailscopeError, match="Cannot read the times in the column time"):
        times_of(add, [f"week {n} of 2024" for n in range(9)])


def test_a_sequence_follows_time_not_file_order(add):
    dataset = add("user,item,time\nu,C,1700000003\nu,A,1700000001\nu,B,1700000002\n", split="last")
    assert events(dataset)[["item", "part"]].to_numpy().tolist() == [["A", 0], ["B", 1], ["C", 2]]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.50", "$2"], [1234.5, 2]),
        (["1.234,5", "2 €"], [1234.5, 2]),
        (["1,5", "1,234"], [1.5, 1.234]),
        (["１２", "1e1"], [12, 10]),
    ],
)
def test_number_spellings(cells, expected, add):
    dataset = add(frame(*[("u", n, cell) for n, cell in enumerate(cells)], columns="user item price"))
    assert events(dataset).sort_values("item")["price"].tolist() == pytest.approx(expected)


def test_a_comma_that_may_be_either_mark_is_asked_about(add):
    log = frame(("u", "a", "1,234"), columns="user item plays")
    with pytest.raises(TailscopeError, match=r"may be 1234 or 1\.234"):
        add(log)
    assert events(add(log, decimal="point"))["value"].tolist() == [1234]
    with pytest.raises(TailscopeError, match=r"1\.500 may be 1500 or 1\.500"):
        add("user;item;plays\nu;a;1.500\n")
    assert events(add("user;item;plays;price\nu;a;1.500;2,5\n"))["value"].tolist() == [1500]
    assert events(add("user,item,plays\nu,a,1.500\n"))["value"].tolist() == [1.5]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (
            "InvoiceNo,StockCode,Quantity,UnitPrice,CustomerID",
            {
                "user": "CustomerID",
                "item": "StockCode",
                "basket": "InvoiceNo",
                "value": "Quantity",
                "price": "UnitPrice",
            },
        ),
        ("item,item_id,visitorid,is_mobile,x", {"user": "visitorid", "item": "item_id", "value": "none"}),
        ("id,reviewerID,asin,overall,helpful", {"user": "reviewerID", "item": "asin", "value": "overall"}),
        ("session_id,a,sku,b,c", {"user": "none", "item": "sku", "basket": "session_id"}),
    ],
)
def test_columns_are_guessed_by_name(header, expected, add):
    recipe = add(f"{header}\n1,2,3,1,5\n6,7,8,0,9\n").info.recipe
    assert {role: getattr(recipe, role) for role in expected} == expected


def test_a_guess_can_be_overruled(add):
    log = "user,item,other,rating\na,b,c,0\na,b,d,1\n"
    assert add(log, item="OTHER", value="none").info.items == 2
    assert add(log, item="3", value_kind="rating").info.items == 2
    with pytest.raises(TailscopeError, match="has no column 'nope'. It has user, item, other and rating"):
        add(log, item="nope")
    with pytest.raises(TailscopeError, match="No file has a column 'nope'"):
        add(log, role={"nope": "title"})


def test_attributes_from_several_tables_and_several_rows(add, write):
    films = write(
        "film,name,year,plot,poster\n1,Up,2009,Balloons,https://example.org/1.jpg\n2,Jaws,,,\n9,Lost,1999,,\n",
        "films.csv",
    )
    genres = write("movie,genre\n1.0,Drama\n1.0,Comedy\n2.0,drama.\n2.0,Drama\n", "genres.csv")
    dataset = add("user,item\na,1\na,2\nb,3\n", items=[films, genres])
    assert dataset.titles.tolist() == ["Up", "Jaws", "3"]
    assert [sorted(labels) for labels in dataset.items["categories"]] == [["Comedy", "Drama"], ["Drama"], []]
    assert dataset.items.loc[0, ["number:year", "text"]].tolist() == [2009, "Balloons"]
    assert (
        dataset.info.ledger.notes[0] == "films.csv describes 2 of the log's 3 items. Not in the log: 1 id, such as 9."
    )
    assert "picture" not in dataset.items
    assert add("user,item\na,1\n", items=films, role={"poster": "picture"}).items["picture"][0].endswith("1.jpg")


def test_columns_of_the_log_bring_the_most_frequent_title_and_segment(add):
    dataset = add("user,item,description,country\na,1,Mug?,Peru\na,1,Mug,Peru\nb,1,Mug,peru\nb,2,,Peru\n")
    assert dataset.titles.tolist() == ["Mug", "2"]
    assert dataset.users["segment:country"].tolist() == ["Peru", "Peru"]


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["A, B", "B, C", "A, C", "A"], ["A", "B"]),
        (["Home, Garden", "Toys", "Toys", "Books"], ["Home, Garden"]),
        (["['A', 'B']", "[]", "['C']", "['A']"], ["A", "B"]),
        ([["A", "B"], [], ["C"], None], ["A", "B"]),
    ],
)
def test_lists_of_categories(cells, first, add):
    dataset = add("user,item\na,0\nb,1\nc,2\nd,3\n", items=pd.DataFrame({"item": range(4), "category": cells}))
    assert list(dataset.items["categories"][0]) == first


def test_a_table_that_matches_nothing_is_refused(add):
    with pytest.raises(TailscopeError, match="007 is not 7"):
        add("user,item\na,007\n", items=frame((7, "Bond"), columns="item title"))
