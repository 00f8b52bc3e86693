import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recsys_core import Interactions, TailscopeError, Workspace
from recsys_core.datasets.interactions import Edit
from recsys_core.explanations.why import attribute
from recsys_core.registry import MODELS
from recsys_core.workspace import views
from recsys_core.workspace.explaining import flow
from recsys_core.workspace.what_if import deletion_sentence
from tests.logs import taste_of
from tests.test_models import dense_scores, random_data

WITHOUT_REMAINDER = {
    **{name: {} for name in ("item-knn", "user-knn", "rp3beta", "ease", "pure-svd", "ials", "tfidf")},
    "item2vec": {"epochs": 1},
    "lightgcn": {"steps": 2, "own_vector": False},
    "xsimgcl": {"steps": 2},
    "buir": {"steps": 2, "own_vector": False},
}


@pytest.fixture(scope="module")
def home(trained, tmp_path_factory):
    return Workspace(shutil.copytree(trained.home, tmp_path_factory.mktemp("explained") / "home"))


@pytest.mark.parametrize("name", WITHOUT_REMAINDER)
@settings(max_examples=8)
@given(users=st.integers(2, 14), items=st.integers(2, 14), seed=st.integers(0, 1000))
def test_exact_contributions_sum_to_the_score(name, users, items, seed):
    rng = np.random.default_rng(seed)
    pairs = rng.random((users, items)) < 0.4
    pairs[np.arange(users), rng.integers(items, size=users)] = pairs[
        rng.integers(users, size=items), np.arange(items)
    ] = True
    titles = pd.DataFrame({"title": [" ".join(rng.choice(["aa", "bb", "cc", "dd"], 2)) for _ in range(items)]})
    model = MODELS[name](**WITHOUT_REMAINDER[name]).fit(replace(Interactions.from_matrix(pairs), items=titles))
    for user, item in np.argwhere(~pairs)[:6]:
        attribution = attribute(model, user, item)
        assert (attribution.kind, attribution.remainder) == ("exact", pytest.approx(0, abs=2e-4))


@pytest.mark.parametrize(("name", "shape"), [("item-knn", (20, 30)), ("ease", (20, 30)), ("ease", (30, 20))])
def test_deleting_an_item_takes_off_just_its_contribution(name, shape):
    data = random_data(*shape)
    model, own = MODELS[name]().fit(data), data.matrix[[3]].indices
    item = np.setdiff1d(np.arange(shape[1]), own)[0]
    before, after = dense_scores(model.for_visitors(data.visitors(3, [Edit(), Edit(own[:1])]), 3))[:, item]
    assert before == pytest.approx(dense_scores(model)[3, item], abs=1e-5)
    assert before - after == pytest.approx(model.contributions(3, item)[0], abs=1e-5)


def test_why_not_gives_the_rank_and_gap_or_the_rule(home):
    run = home.run("planted/ease")
    lists = run.recommend(100, "Jazz-fan0")
    answer = run.why_not("Jazz-fan0", lists["item"][40], 10)
    assert (answer.rank, answer.gap) == (41, pytest.approx(lists["score"][9] - lists["score"][40], abs=1e-5))
    own = views.history(run.dataset, run.dataset.index("user", "Jazz-fan0"))["item"][0]
    assert "already has" in run.why_not("Jazz-fan0", own).sentence
    assert "does not reach" in home.run("planted/item-knn").why_not("Jazz-fan0", "Opera-1").sentence


def test_the_smallest_removal_is_enough_and_has_nothing_to_spare(home):
    run = home.run("planted/ease")
    item = run.recommend(5, "Jazz-fan0")["item"][0]
    removal = run.smallest_removal("Jazz-fan0", item, 3)

    def rank_without(items):
        return run.what_if("Jazz-fan0", items, k=3).set_index("item")["rank"][item]

    assert rank_without(removal.items) == removal.rank > 3
    assert all(rank_without(set(removal.items) - {spared}) <= 3 for spared in removal.items)


def test_what_if_keeps_removed_and_added_items_out_and_checks_its_input(home, cli, monkeypatch):
    run = home.run("planted/ials")
    own, first = (
        views.history(run.dataset, run.dataset.index("user", "Jazz-fan0"))["item"],
        run.recommend(1, "Jazz-fan0")["item"][0],
    )
    rows = run.what_if("Jazz-fan0", own[:3], [first], k=30)
    assert not {first, *own} & set(rows.dropna(subset="rank")["item"])
    assert views.movements(rows, 30).iloc[-1].startswith("left, from")
    with pytest.raises(TailscopeError, match="not in the history"):
        run.what_if("Jazz-fan0", ["Opera-1"])
    monkeypatch.setenv("TAILSCOPE_HOME", str(home.home))
    answer = cli("what-if", "planted/bpr", "--add", "Folk-1", "--add", "Folk-2", "-k", 3, "--json")
    assert ("approximation" in answer["approximation"], {taste_of(row["item"]) for row in answer["items"]}) == (
        True,
        {"Folk"},
    )
    assert cli("why-not", "planted/ials", "Jazz-fan0", first, "--json")["rank"] == 1


def test_cited_items_flip_more_recommendations_than_random_ones(home, monkeypatch):
    monkeypatch.setattr("recsys_core.explanations.fidelity.K", 5)
    monkeypatch.setattr("recsys_core.explanations.fidelity._USERS", 60)
    run = home.run("planted/ease")
    rates = run.deletion_test().set_index(["items", "deleted"])["value"]
    assert rates[2, "Cited"] > 1.5 * rates[2, "Random"] > 0
    assert "do better than chance" in deletion_sentence(run)


@pytest.mark.parametrize(
    ("name", "first"),
    [("tfidf", "jazz"), ("user-knn", "User Jazz-fan"), ("multi-hop", " → Jazz record"), ("logistic-hybrid", "")],
)
def test_what_is_particular_to_a_model(name, first, home):
    run = home.train("planted", name)
    explanation = run.explain("Jazz-fan0", run.recommend(1, "Jazz-fan0")["item"][0])
    rows = explanation.particulars.rows
    assert first in rows[0][0]
    if name in ("tfidf", "logistic-hybrid"):
        assert sum(value for _, value in rows) == pytest.approx(explanation.score, abs=1e-4)


def test_the_flow_shares_each_listed_item_among_its_sources(home):
    links = flow(home.run("planted/ease"), "Jazz-fan0", 4)
    totals = pd.Series([source.value for source, _ in links]).groupby([end.value for _, end in links]).sum()
    assert totals.to_dict() == pytest.approx({1: 1, 2: 1, 3: 1, 4: 1})


def test_interesting_users(home):
    runs = [home.run("planted/ease"), home.run("planted/popularity")]
    hits = {
        start: [views.user_list(run, views.example_users(runs, start, 5, 20)[0], 5)["hit"].sum() for run in runs]
        for start in views.STARTS
    }
    assert hits["Best served"][0] > 0 == hits["Worst served"][0]
    assert hits["Runs differ most"][0] != hits["Runs differ most"][1]
