"""Exports whose obvious reading is wrong."""

import io

import pandas as pd
import pytest

from recsys_core import TailscopeError
from tests.logs import dropped, events, frame, pairs, planted_log
from tests.test_columns import MOMENTS, times_of
from tests.test_files import TABLE, text, zipped


@pytest.mark.parametrize("placeholder", ["NULL", "0"])
def test_a_placeholder_is_no_basket(placeholder, add):
    log = planted_log(60)
    dataset = add(log.assign(order_id=placeholder), split="time")
    assert dataset.info.part_pairs == pytest.approx(add(log, split="time").info.part_pairs, abs=3)
    by_part = events(dataset).groupby("part")["time"]
    assert by_part.max()[0] < by_part.min()[1]


@pytest.mark.parametrize(
    "test",
    [
        "item,user,rating,time\nb,1,4,2024-01-01\n",
        "b,1,4,1700000099\n",
        "user,item\n1.0,b\n",
        "user_id,item_id,label\n1,b,1\n1,c,0\n",
    ],
    ids=["other dates", "no header", "decimal ids", "labels"],
)
def test_a_test_file_in_another_form(test, add, write):
    log = "item,user,rating,time\na,1,5,1700000000\nb,2,3,1700000001\nc,2,3,1700000002\n"
    if "label" in test:
        log = "item,user\na,1\nb,2\nc,2\n"
    dataset = add(log, test=write(test, "test.csv"))
    assert dataset.part_table(2)[["user", "item"]].to_numpy().tolist() == [["1", "b"]]


def test_a_test_file_of_lists_beside_a_table(add, write):
    assert add(TABLE, test=write("u0 x y z\nu1 x\nu2 y z\n", "test.txt")).info.part_pairs[2] == 6


def test_a_given_test_file_is_never_replaced(add):
    with pytest.raises(TailscopeError, match="No row of the test file is left.*An excluded item"):
        add(TABLE, test=frame(("u0", "x")), exclude=["x"])
    with pytest.raises(TailscopeError, match="needs the log's user column"):
        add(TABLE, test=frame(("s", "x"), columns="session_id item"))


def test_a_test_file_does_not_describe_known_items(add):
    columns = "user item title"
    dataset = add(
        frame(("a", "x", "Old"), columns=columns),
        test=frame(*[(u, "x", "New") for u in "bc"], ("a", "y", "Why"), columns=columns),
    )
    assert dataset.titles.tolist() == ["Old", "Why"]


def test_a_header_one_name_short(add):
    assert pairs(add("item_id,user_id,rating\n" + "501,101,4,\n" * 3)) == {("101", "501")}
    assert pairs(add('"item","user"\n"1",501,101\n"2",501,101\n"3",501,101\n')) == {("101", "501")}


@pytest.mark.parametrize(
    ("header", "user", "item"),
    [
        ("Email,Financial Status,Created at,Lineitem sku", "Email", "Lineitem sku"),
        ("customer_id,store,product_name,date", "customer_id", "product_name"),
        ("Order ID,Sales,Customer Name,Product Name", "Customer Name", "Product Name"),
        ("log_id,device_id,content_id,ts", "device_id", "content_id"),
        ("order_id,customer_unique_id,product_id,customer_zip_code", "customer_unique_id", "product_id"),
    ],
)
def test_longer_names(header, user, item, add):
    recipe = add(f"{header}\n11,12,13,14\n21,22,23,24\n").info.recipe
    assert (recipe.user, recipe.item) == (user, item)


def test_an_unclear_id_column_is_asked_for(add):
    with pytest.raises(TailscopeError, match="which column of log.csv is the item"):
        add("customer_id,store,thing\n1,2,3\n")


def test_nested_and_unusable_columns(add, write):
    assert pairs(add('{"userId": "a", "properties": {"product_id": 7, "x": [1]}}\n')) == {("a", "7")}
    log = pd.DataFrame({"user": ["a"], "page": [{"item_id": 7}], "blob": [b"\xff"], "more": [[{"k": 1}]]})
    assert pairs(add(write(log.to_parquet()))) == {("a", "7")}


@pytest.mark.parametrize(
    "source",
    [
        "a\t1 2 3\nb\t2 4\n",
        '{"user": "a", "items": [1, 2, 3]}\n{"user": "b", "items": ["2", "4"]}\n',
        'user,items\na,"1,2,3"\nb,"2,4"\n',
        pd.DataFrame({"user": ["a", "b"], "item": [[1, 2, 3], [2, 4]]}),
    ],
    ids=["tab then spaces", "json", "quoted", "data frame"],
)
def test_a_list_in_a_cell(source, add):
    assert pairs(add(source)) == {("a", "1"), ("a", "2"), ("a", "3"), ("b", "2"), ("b", "4")}


def test_lists_of_one_length_are_told_from_a_table(add):
    assert add("1 5 6 7\n2 6 7 8\n3 7 8 5\n").info.interactions == 9
    assert add("a 5 4 1700000000\nb 6 5 1700000001\nc 4 3 1700000002\n").info.interactions == 3


def test_a_log_spread_over_files_or_sheets(add, write):
    archive = zipped(
        **{
            "jan.csv": TABLE[:10].to_csv(index=False),
            "feb.csv": TABLE[10:].to_csv(index=False),
            "links.csv": "a,b\n1,2\n",
        }
    )
    dataset = add(write(archive, "log.zip"))
    assert (dataset.info.digest, dataset.info.ledger.notes) == (add(text()).info.digest, ["Not read: links.csv."])
    book = io.BytesIO()
    with pd.ExcelWriter(book) as sheets:
        TABLE[:10].to_excel(sheets, sheet_name="2023", index=False)
        TABLE[10:].to_excel(sheets, sheet_name="2024", index=False)
    assert add(book).info.events == 24
    assert add(book, member="2023").info.events == 10


@pytest.mark.parametrize(
    ("types", "purchase"),
    [(["checkout", "purchase"], "purchase"), (["Product Viewed", "Order Completed"], "Order Completed")],
)
def test_the_purchase_type(types, purchase, add):
    assert add(frame(*[("u", "i", kind) for kind in types], columns="user item event")).info.recipe.purchase == purchase


@pytest.mark.parametrize(
    "spelling",
    [
        "%m/%d/%Y, %I:%M:%S %p",
        "%b %d, %Y, %I:%M %p",
        "%Y-%m-%d %H:%M:%S,000",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%a %b %d %H:%M:%S +0000 %Y",
        "%Y%m%dT%H%M%SZ",
        "%Y%m%d%H%M",
    ],
)
def test_more_date_spellings(spelling, add):
    assert times_of(add, MOMENTS.strftime(spelling))[0] == list(MOMENTS.asi8)


@pytest.mark.parametrize("units", [(10**9, 10**6, 10**6), (10**9, 10**9, 10**6)])
def test_seconds_among_milliseconds(units, add):
    assert times_of(add, MOMENTS.asi8 // units)[0] == list(MOMENTS.asi8)


def test_a_date_goes_before_a_month_number_and_a_weight_in_kilos_is_no_amount(add):
    recipe = add("user,item,month,purchased_at,Weight (kg)\na,b,1,2024-01-31,0\n").info.recipe
    assert (recipe.time, recipe.value) == ("purchased_at", "none")
    assert add("1,2014-04-07T10:51:09Z,214,0\n1,2014-04-07T10:54:09Z,215,1\n").info.events == 2


def test_a_null_that_is_the_busiest_user_is_no_user(add):
    assert dropped(add(frame(*[(user, "x") for user in [*range(20), "NULL", "NULL"]]))) == {"No user": 2}


def test_like_passes_over_last_months_dates_and_event_types(add):
    first = add(
        "user,item,event,time\na,x,refund,2024-01-05\na,y,view,2024-01-06\n",
        event_weight={"refund": 0},
        end="2024-01-31",
    )
    assert add("user,item,event,time\na,z,view,2024-02-05\n", like=first.name).info.events == 1
