import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsys_core import TailscopeError
from recsys_core.datasets.building import Draft, Reading, build_dataset
from recsys_core.datasets.reading.sources import Sources
from recsys_core.datasets.reading.tables import FrameTable
from recsys_core.datasets.recipe import Recipe
from recsys_core.workspace.previews import split_options
from tests.logs import events, frame, planted_log

SPLITS = ["time", "user-time", "last", "random", "random-item"]
LOGS = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 11), st.integers(1, 8)), min_size=1, max_size=60)


def build(log, **options):
    return build_dataset("log", Sources(FrameTable("log", log)), Recipe(**options))


def pair_parts(dataset):
    return events(dataset).groupby(["user", "item"])["part"].min()


@pytest.mark.parametrize("split", SPLITS)
@given(rows=LOGS)
def test_parts_are_disjoint_complete_and_free_of_row_order(split, rows):
    log = frame(*rows, columns="user item time")
    dataset = build(log, split=split)
    parts = [set(zip(table["user"], table["item"], strict=True)) for table in dataset.parts().values()]
    assert [len(part) for part in parts] == dataset.info.part_pairs
    assert set.union(*parts) == {(str(user), str(item)) for user, item, _ in rows}
    assert sum(map(len, parts)) == dataset.info.interactions
    assert dataset.test.targets.nnz + dataset.test.cold_targets.nnz == len(parts[2])
    assert dataset.test.history.matrix.nnz == len(parts[0]) + len(parts[1])
    assert build(log.iloc[::-1], split=split).info.digest == dataset.info.digest
    for stage in (dataset.validation, dataset.test):
        assert stage.history.popularity.all()
        assert stage.history.activity.all()
    stored = events(dataset)
    if split in ("time", "user-time"):
        assert (stored.groupby(["user", "time"])["part"].nunique() == 1).all()
    if not split.startswith("random"):
        ordered = stored.sort_values(["time", "part"]).groupby("user" if split != "time" else np.zeros(len(stored)))
        assert ordered["part"].is_monotonic_increasing.all()
    if split in ("last", "random", "random-item"):
        owners = pair_parts(dataset).groupby("item" if split == "random-item" else "user")
        assert all(set(part) == ({0, 1, 2} if len(part) >= 3 else {0}) for _, part in owners)


@pytest.mark.parametrize("split", ["time", "user-time", "random", "random-item"])
def test_fractions(split):
    log = frame(*[(user, item, 20 * item + user) for user in range(20) for item in range(20)], columns="user item time")
    assert build(log, split=split).info.part_pairs == [320, 40, 40]
    assert build(log, split=split, fractions="0.6,0.1,0.3").info.part_pairs == [240, 40, 120]


def test_bad_fractions_are_refused(add):
    with pytest.raises(TailscopeError, match="three positive shares"):
        add("user,item\na,b\n", fractions="80/20")


def test_auto_says_which_and_why():
    few, many = build(planted_log(100)), build(planted_log(600))
    assert (few.info.split, many.info.split) == ("user-time", "time")
    assert "under 200" in few.info.split_reason
    assert build(planted_log(100).drop(columns="timestamp")).info.split_reason == "The log has no times."
    assert build(planted_log(100).assign(timestamp=1_700_000_000)).info.split == "random"


@pytest.mark.parametrize("split", ["time", "user-time", "last"])
def test_a_time_split_without_times_offers_what_would_work(split):
    with pytest.raises(TailscopeError, match="needs times.*Use random or random-item"):
        build(frame(("a", "b")), split=split)


@pytest.mark.parametrize("split", ["time", "user-time"])
def test_a_basket_is_never_cut(split):
    log = frame(*[("u", n, n, min(n // 4, 2)) for n in range(1, 21)], columns="user item time order_id")
    stored = events(build(log, split=split))
    assert stored.groupby("basket")["part"].unique().map(list).tolist() == [[0], [1], [2]]


def test_last_breaks_ties_by_seed_not_by_id():
    log = frame(*[(user, item, 1) for user in range(200) for item in "abcd"], columns="user item time")
    held_out = [events(build(log, split="last", seed=seed)).query("part == 2")["item"] for seed in (0, 1)]
    assert held_out[0].value_counts().between(30, 70).all()
    assert held_out[0].tolist() != held_out[1].tolist()


def test_a_pair_counts_only_events_before_the_cut():
    log = frame(
        ("u", "a", 1, 2),
        ("u", "a", 2, 3),
        ("u", "b", 3, 1),
        ("u", "c", 4, 1),
        ("u", "a", 5, 90),
        columns="user item time plays",
    )
    stage = build(log, split="user-time").test
    assert stage.history.values.toarray().tolist() == [[5, 1]]
    assert stage.targets.toarray().tolist() == [[0, 0, 1]]


def test_a_given_split_is_kept_and_its_overlap_is_never_scored(add, workspace):
    train = planted_log(20)
    test = frame(("Jazz-fan0", train["item"][0]), ("Jazz-fan0", "Folk-0"), ("Jazz-fan0", "Folk-0"), ("new", "newer"))
    dataset = add(train, test=test)
    assert dataset.info.part_pairs[2] == 2
    assert dataset.info.part_pairs[1] == pytest.approx(len(train) / 9, rel=0.3)
    assert dataset.part_table(2)["item"].unique().tolist() == ["Folk-0", "newer"]
    assert "1 held-out pair also stood in an earlier part" in dataset.info.ledger.notes[-1]
    result = workspace.train(dataset, "ease").evaluate()
    assert (result["users"], result["cold_users"]["users"], result["users_without_test_items"]) == (1, 1, 19)


def test_an_export_adds_back_as_the_same_split(planted, workspace, tmp_path):
    workspace.export(planted, tmp_path)
    again = workspace.add(
        "again", tmp_path / "train.csv", validation=tmp_path / "validation.csv", test=tmp_path / "test.csv"
    )
    pd.testing.assert_frame_equal(events(again), events(planted))


def test_the_preview_shows_what_each_split_leaves():
    log = planted_log(50)
    for table, splits in ((log, SPLITS), (log.drop(columns="timestamp"), SPLITS[3:])):
        options = split_options(Draft(Reading.of(Sources(FrameTable("log", table)), Recipe()), Recipe())).set_index(
            "split"
        )
        assert list(options.index) == splits
        assert options.loc["random", ["users", "covered"]].tolist() == [50, 1]
