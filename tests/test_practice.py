import shutil
import sqlite3
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from recsys_core import Comparison, TailscopeError, Workspace
from recsys_core.practice import exploration
from recsys_core.practice.cold_start import NewItems, NewUsers
from recsys_core.progress import silent
from recsys_core.ranking.diversity import Diversity, diversify
from recsys_core.ranking.lists import Lists
from recsys_core.workspace import conclusions, publishing
from tests.logs import frame, planted_items, planted_log, taste_of


@pytest.fixture(scope="module")
def home(trained, tmp_path_factory):
    workspace = Workspace(shutil.copytree(trained.home, tmp_path_factory.mktemp("practice") / "home"))
    log = pd.concat([planted_log(200), planted_log(200, seed=1)])
    log["country"] = log["user"].map(taste_of)
    workspace.add("countries", log, items=planted_items(), split="random", fractions="90/5/5")
    return workspace


def test_the_fallback_is_what_is_popular_in_the_users_segment(add, workspace):
    rows = [
        (f"{land}{n}", item, land)
        for land, liked, size in (("fr", "wine", 30), ("uk", "tea", 40))
        for n in range(size)
        for item in (liked,)
    ]
    train = frame(*rows, ("odd", "hat", "fr"), columns="user item country")
    dataset = add(
        train,
        test=frame(
            ("new-fr", "wine", "fr"), ("new-uk", "tea", "uk"), ("fr0", "tea", "fr"), columns="user item country"
        ),
    )
    run = workspace.train(dataset, "item-knn")
    assert run.recommend(1, "odd")[["item", "fallback"]].to_numpy().tolist() == [["wine", True]]
    assert workspace.train(dataset, "popularity").recommend(1, "odd")["item"][0] == "tea"
    assert Comparison([run], k=1).cold_users("recall").value == 1


def test_hidden_users_and_items_are_hidden_completely_and_arrive_one_by_one(home):
    users, items = NewUsers(home.dataset("countries")), NewItems(home.dataset("countries"))
    assert not users.rest.activity[users.users].any()
    assert set(users.excluded.sum(axis=1).astype(bool)) == {True}
    assert not users.excluded.multiply(users.targets).nnz
    assert [set(items.known_after(n).popularity[items.items]) for n in (0, 3)] == [{0}, {3}]


def test_new_users_are_served_by_segment_and_then_by_the_run(home):
    rows = home.train("countries", "ease").experiment("new-users")
    values = rows.set_index(["method", "arrivals"])["value"]
    assert values["This run", 0] == values["Popular in their country", 0] > 2 * values["Popular with everyone", 0]
    assert values["This run", 5] > 2 * values["Popular with everyone", 5]
    conclusion = conclusions.cold_start(rows, "a user")
    assert conclusion.startswith("With a user's first 0")
    assert conclusion.split("the best is ")[1].startswith("“Popular in their country”")


def test_new_items_are_found_by_attributes_at_once_and_by_their_users_later(home, monkeypatch):
    monkeypatch.setattr("recsys_core.training.loop.MOST_PACES", 4)
    values = home.train("countries", "ials").experiment("new-items").set_index(["method", "arrivals"])["value"]
    for method in ("Content matching", "This run, 3 nearest by attributes", "CML's feature network"):
        assert values[method, 0] > 2 * values["Chance", 0], method
    for method in ("ProtoCF", "This run, refitted"):
        assert values[method, 10] > 2 * values[method, 0] == 2 * values["Chance", 0], method


def reordered(**rules):
    """Items 0 and 1 are twins of one category, 2 shares their category, and 3 stands apart. 4 is a fallback."""
    likeness = np.float32([[1, 0], [1, 0], [0.8, 0.6], [0, 1], [0, 1]])
    lists = Lists(np.int32([[0, 1, 2, 3, 4, -1]]), np.float32([[4, 3, 2, 1, 0, 0]]), np.int32([4]))
    categories = sparse.csr_array(np.float32([[1, 0], [1, 0], [1, 0], [0, 1], [0, 1]]))
    return diversify(lists, Diversity(**rules), likeness, sparse.csr_array(likeness), categories).items[0].tolist()


def test_each_diversity_rule_on_a_case_worked_by_hand():
    assert reordered() == [0, 1, 2, 3, 4, -1]
    assert reordered(relevance=0.7) == [0, 1, 3, 2, 4, -1]
    assert reordered(relevance=0.5) == [0, 3, 1, 2, 4, -1]
    assert reordered(cap=2) == [0, 1, 3, 2, 4, -1]
    assert reordered(duplicates=0.9) == [0, 2, 3, 1, 4, -1]
    assert reordered(cap=1, k=1) == [0, 1, 2, 3, 4, -1]


def test_a_diversity_setting_is_saved_as_the_run_that_was_shown(home, cli, monkeypatch):
    parent = home.run("planted/ials")
    curves = parent.diversity_curves(cap=4, k=10)
    monkeypatch.setenv("TAILSCOPE_HOME", str(home.home))
    saved = home.run(cli("diversify", parent.id, "--cap", 4, "-k", 10, "--json")["run"])
    result = saved.evaluate(10)
    assert [result["ndcg"], result["diversity"]] == pytest.approx(curves.iloc[-1][["value", "diversity"]].tolist())
    assert result["diversity"] > curves["diversity"][0] + 0.3
    lists = saved.recommend(10)
    assert lists.groupby(["user", lists["item"].map(taste_of)]).size().max() == 4
    assert (
        parent.diversified_list("Jazz-fan0", cap=4, k=10).query("side == 'after'")["item"].tolist()
        == saved.recommend(10, "Jazz-fan0")["item"].tolist()
    )
    assert (
        saved.explain(
            "Jazz-fan0",
            lists["item"][0] if lists["user"][0] == "Jazz-fan0" else saved.recommend(1, "Jazz-fan0")["item"][0],
        ).kind
        == "similarity"
    )
    assert "relevance cannot be 2" in cli("diversify", parent.id, "--relevance", 2, status=2)


def test_exploring_finds_a_good_new_item_that_greed_never_shows():
    truth = np.append(np.full(20, 0.02), [0.3, 0.001])
    prior = np.append(np.full(20, 0.02), [np.nan, np.nan])
    results = {
        name: exploration.simulate(policy, truth, prior, np.isnan(prior), 20, 0.1)
        for name, policy in exploration.policies(1, 0.1).items()
    }
    regret = {name: result["regret"][-1].mean() for name, result in results.items()}
    assert max(regret["UCB"], regret["Thompson"], regret["Random slots"]) < regret["All random"] / 2 < regret["Greedy"]
    assert regret["Greedy"] == pytest.approx(0.28 * exploration.VISITORS * exploration.ROUNDS)
    widths = (results["UCB"]["bound"] - results["UCB"]["estimate"]).mean(axis=1)
    assert widths[-1] < widths[0] / 5
    assert results["UCB"]["estimate"][-1].mean() == pytest.approx(0.3, abs=0.01)


def test_the_simulations_truth_is_the_same_for_every_run(home):
    run = home.run("planted/ease")
    rows, test = run.explore(), run.dataset.parts()["test"]
    watched = rows["watched"][0].replace(" record ", "-")
    assert rows["truth"][0] == pytest.approx(
        (test["item"] == watched).sum() / len(run.dataset.test.evaluated_users), abs=0.02
    )
    assert "In this simulation" in conclusions.exploration(rows)


@pytest.mark.parametrize("model", ["ials", "ease", "popularity"])
def test_publishing_refits_on_the_whole_log_and_all_formats_agree(model, home, tmp_path):
    run = home.train("countries", model)
    csv, parquet, (database,) = (
        run.publish(tmp_path / f"lists.{suffix}", 5) for suffix in ("csv", "parquet", "sqlite")
    )
    with sqlite3.connect(database) as connection:
        for name, text, binary in zip(("recommendations", "neighbours", "fallback"), csv, parquet, strict=True):
            table = pd.read_parquet(binary)
            key = [table.columns[0], "rank"]
            for other in (pd.read_csv(text, keep_default_na=False), pd.read_sql(f"SELECT * FROM {name}", connection)):
                pd.testing.assert_frame_equal(
                    *(one.sort_values(key, ignore_index=True) for one in (table, other)), check_dtype=False
                )
        plan = connection.execute(
            "EXPLAIN QUERY PLAN SELECT item FROM recommendations WHERE user = 'x' ORDER BY rank"
        ).fetchall()
    assert [step[-1] for step in plan] == ["SEARCH recommendations USING PRIMARY KEY (user=?)"]
    lists, neighbours, fallback = map(pd.read_parquet, parquet)
    assert (len(lists), len(lists.merge(pd.concat(run.dataset.parts().values())))) == (200 * 5, 0)
    assert (neighbours["item"].map(taste_of) == neighbours["neighbour"].map(taste_of)).all()
    assert set(fallback.query("segment == 'Folk'")["item"].map(taste_of)) == {"Folk"}


def test_publishing_refuses_at_once_what_it_cannot_do(home, cli, monkeypatch, tmp_path):
    monkeypatch.setenv("TAILSCOPE_HOME", str(home.home))
    assert "must end in" in cli("publish", "planted/ease", "--out", tmp_path / "lists.txt", status=2)
    with sqlite3.connect(tmp_path / "shop.db") as shop:
        shop.execute("CREATE TABLE orders (id)")
    (tmp_path / "mine-neighbours.csv").write_text("my,notes\n")
    for name in ("shop.db", "mine.csv"):
        assert "did not publish" in cli("publish", "planted/ease", "--out", tmp_path / name, status=2)
    for name in ("twice.db", "twice.db", "twice.csv", "twice.csv"):
        assert cli("publish", "planted/ease", "--out", tmp_path / name, "--json")["files"][0].endswith(name)
    imported = home.import_run("planted", home.run("planted/ease").recommend(5)[["user", "item", "rank"]], "theirs")
    with pytest.raises(TailscopeError, match="no model to refit"):
        imported.publish(tmp_path / "lists.csv")
    assert len(imported.diversity_curves(relevance=0.5, k=5)) > 5


def test_the_dashboards_published_csv_holds_no_formula(add, workspace):
    run = workspace.train(add("user,item\n=1+1,a\nb,a\nb,c\n"), "popularity")
    publishing.publish_bundle(run, ".csv", 5, silent)
    with zipfile.ZipFile(publishing.bundle_path(run, ".csv", 5)) as bundle:
        assert b"\n'=1+1,c,1" in bundle.read("recommendations.csv")


def test_serving_experiments(home):
    run = home.run("planted/ials")
    indexes, sampling = run.experiment("indexes"), run.experiment("sampling")
    assert indexes["recall"][0] == 1 > indexes["recall"].min()
    assert indexes.query("index == 'IVF'")["recall"].is_monotonic_increasing
    assert sampling["value"].iloc[-1] == pytest.approx(run.evaluate()["ndcg"])
    assert sampling["value"].iloc[0] < sampling["value"].iloc[-1]
    candidates = home.train("planted", "two-stage", steps=30).experiment("candidates")
    assert candidates["let_through"].is_monotonic_increasing
    assert all([conclusions.indexes(indexes), conclusions.sampling(sampling), conclusions.candidates(candidates)])
    with pytest.raises(TailscopeError, match="no vector index can serve it"):
        home.run("planted/ease").experiment("indexes")
