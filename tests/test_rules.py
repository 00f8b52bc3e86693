"""Cleaning rules, and the ledger that accounts for them."""

import pytest

from recsys_core import Comparison, TailscopeError
from tests.logs import dropped, events, frame, pairs, planted_log

SHOP = (
    "user,item,event,time\na,x,view,2024-01-01\na,x,Buy,2024-01-02\na,y,view,2024-01-03\nb,y,buy,2024-01-31 "
    "23:00\nb,z,ad,2024-02-01\n"
)


def test_a_label_of_zero_is_no_interaction(add):
    dataset = add("user,item,rating\nu1,A,1\nu1,B,0\n")
    assert pairs(dataset) == {("u1", "A")}
    assert dropped(dataset) == {"A label of 0 or less is no interaction": 1}
    assert dataset.info.ledger.drops[0].examples == ["user u1, item B, value 0"]


def test_every_rating_counts_until_a_threshold_is_set(add):
    log = "user,item,rating\na,x,0\na,y,3.7\nb,x,n/a\nb,z,5\n"
    assert add(log).info.interactions == 4
    assert pairs(add(log, min_rating=3.7)) == {("a", "y"), ("b", "z")}
    with pytest.raises(TailscopeError, match="needs a column of ratings"):
        add("user,item\na,b\n", min_rating=3)


def test_event_weights_reach_the_models(add, workspace):
    dataset = add(SHOP, event_weight={"buy": 7, "ad": 0})
    assert dropped(dataset) == {"The event type ad has weight 0": 1}
    assert dataset.info.recipe.purchase in ("Buy", "buy")
    history = add(SHOP, event_weight={"buy": 7}, time="none").test.history
    assert history.values.toarray().tolist() == [[8, 1, 0], [0, 7, 1]]
    assert history.is_purchase.sum() == 2
    with pytest.raises(TailscopeError, match="No event is of the type 'cart'"):
        add(SHOP, event_weight={"cart": 2})


def test_models_use_presence_alone_unless_told_otherwise(add, workspace):
    log = planted_log(40)
    plain, counted = add(log), add(log.assign(plays=range(1, len(log) + 1)))
    scores = [
        workspace.train(*run[:2], **run[2]).recommend()["score"]
        for run in [(plain, "ials", {}), (counted, "ials", {}), (counted, "ials", {"use_values": True})]
    ]
    assert scores[0].equals(scores[1])
    assert not scores[0].equals(scores[2])


def test_a_date_range_includes_its_last_day(add):
    assert dropped(add(SHOP, start="2024-01-02", end="2024-01-31")) == {"Before 2024-01-02": 1, "After 2024-01-31": 1}
    with pytest.raises(TailscopeError, match="a date such as 2024-01-31"):
        add(SHOP, start="01/02/2024")


def test_items_are_excluded_by_id_and_by_pattern(add):
    log = "user,item,title\na,POST,Postage\na,DOT,Dotcom postage\na,1,Mug\nb,2,Gift card\n"
    assert pairs(add(log, exclude=["2"], exclude_pattern="postage")) == {("a", "1")}
    with pytest.raises(TailscopeError, match="not a regular expression"):
        add(log, exclude_pattern="(")


def test_k_core_repeats_until_stable(add):
    log = frame(*[(user, item) for user in "ab" for item in "xy"], ("c", "y"), ("c", "z"), ("d", "z"), ("d", "z"))
    assert add(log).info.users == 4
    assert pairs(add(log, k_core=2)) == {(user, item) for user in "ab" for item in "xy"}


def test_bots_and_samples(add):
    log = frame(
        *[(f"u{user}", item) for user in range(300) for item in range(3)], *[("bot", item) for item in range(99)]
    )
    assert dropped(add(log, drop_bots=True)) == {"A likely bot, with over 30 distinct items": 99}
    assert add(log, max_user_items=99).info.users == 301
    half, tenth = (set(add(log, sample_users=share).users["id"]) for share in (0.5, 0.1))
    assert tenth < half
    assert 120 < len(half) < 180


def test_the_ledger_accounts_for_every_row_user_and_item(add):
    dataset = add(SHOP + "short\n,x,view,2024-01-05\nc,w,view,never\n", exclude=["z"])
    info, ledger = dataset.info, dataset.info.ledger
    assert (ledger.rows, ledger.kept, info.events, info.interactions) == (8, 4, 4, 3)
    assert ledger.users - sum(drop.users for drop in ledger.drops) == info.users
    assert ledger.items - sum(drop.items for drop in ledger.drops) == info.items
    assert all(drop.examples for drop in ledger.drops)


def test_returns_cancel_purchases_only_within_their_own_part(add):
    rows = [
        ("back", 2, 1),
        ("back", -2, 2),
        ("half", 4, 1),
        ("half", -2, 2),
        ("early", -1, 1),
        ("early", 1, 2),
        ("late", 1, 1),
        ("late", -1, 9),
    ]
    rows += [("v", 1, 8), ("t", 1, 9)]
    dataset = add(frame(*[("u", *row) for row in rows], columns="user item quantity time"), split="user-time")
    assert events(dataset).set_index("item")["value"].to_dict() == {"half": 2, "early": 1, "late": 1, "v": 1, "t": 1}
    assert dropped(dataset) == {"A return": 4, "A purchase that was returned in full": 1}


def test_an_order_can_stand_in_for_a_missing_user(add):
    log = "order_id,user,item\n1,a,x\n2,,x\n2,,y\n"
    assert dropped(add(log)) == {"No user": 2}
    assert pairs(add(log, guests=True)) == {("a", "x"), ("guest:2", "x"), ("guest:2", "y")}


def test_candidates_can_be_limited(add, workspace):
    log = "user,item,time\nu1,A,2024-03-01\nu2,B,2024-03-01\nu3,C,2024-01-01\n"
    stock = frame(("A", "yes"), ("B", "12"), ("C", "out of stock"), columns="item stock")
    for dataset in (
        add(log, items=stock, role={"stock": "available"}, split="last"),
        add(log, active_days=30, split="last"),
    ):
        for model in ("popularity", "item-knn", "ials"):
            assert workspace.train(dataset, model).recommend(10, "u1")["item"].tolist() == ["B"]


def test_repeat_mode(add, workspace):
    log = frame(
        *[(user, item, day) for user in "ab" for day, item in enumerate(["milk", "jam", "milk", "tea", "milk"])],
        columns="user item time",
    )
    assert events(add(log, split="last")).query("part == 2")["item"].tolist() == ["tea", "milk"] * 2
    dataset = add(log, split="last", repeats=True)
    baselines = {run.label: run for run in workspace.baselines(dataset)}
    assert list(baselines) == ["popularity", "trending", "buy-again"]
    assert baselines["buy-again"].recommend(3, "a")["item"].tolist() == ["milk", "tea", "jam"]
    assert baselines["buy-again"].evaluate(1)["recall"] == 1
    with pytest.raises(TailscopeError, match="Repeat mode needs a split in time order"):
        add(log, split="random", repeats=True)


def test_prices_bring_revenue_shares_and_revenue_recall(add, workspace):
    columns = "user item quantity price"
    train = frame(
        ("a", "x", 1, 1),
        ("b", "x", 1, 1),
        ("b", "y", 1, 2),
        ("c", "y", 1, 2),
        ("d", "y", 1, 2),
        ("c", "z", 1, 9),
        columns=columns,
    )
    dataset = add(train, test=frame(("a", "y", 3, 2), ("a", "z", 2, 9), columns=columns))
    run = workspace.train(dataset, "popularity")
    result = run.evaluate(1)
    assert (result["recall"], result["revenue_recall"]) == (0.5, 6 / 24)
    assert [bucket["revenue_share"] for bucket in result["buckets"]] == pytest.approx([12 / 41, 2 / 41, 27 / 41])
    assert Comparison([run], 1, "revenue_recall").leaderboard()["value"][0] == 0.25


def test_like_reuses_columns_and_rules(add):
    march = add("a;b;c;when\nu;x;5;13/03/2024\nu;y;1;14/03/2024\n", user="a", item="b", value="c", min_rating=3)
    april = add("c,when,b,a\n4,01/04/2024,z,v\n2,02/04/2024,y,v\n", like=march.name)
    assert pairs(april) == {("v", "z")}
    assert april.part_table(0)["time"].dt.month.tolist() == [4]
    assert add("c,when,b,a\n2,02/04/2024,y,v\n", like=march.name, min_rating=1).info.events == 1
