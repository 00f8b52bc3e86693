"""What every registered model must do. A new entry in the registry is enrolled here by itself."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from recsys_core import Context, TailscopeError, Workspace
from recsys_core.datasets.interactions import Edit
from recsys_core.ranking.top_k import Ranker
from recsys_core.registry import MODELS
from recsys_core.workspace.stored_run import BASELINES
from tests.logs import frame, planted_items, planted_log, taste_of

STEPS = ("steps", "gmf_steps", "mlp_steps", "base_steps")
# The MLP has to learn to multiply first, and BERT4Rec learns from masked places alone.
ENOUGH = {"mlp": 150, "neumf": 60, "two-stage": 60, "gmf": 60, "bert4rec": 200}


def quick(name, steps=None):
    """Just enough to learn the planted tastes."""
    fields = MODELS[name].settings_class.model_fields
    settings = {key: steps or ENOUGH.get(name, 40) for key in STEPS if key in fields}
    if getattr(MODELS[name]().settings, "scheme", "") == "pretrain":
        settings["pretrain_steps"] = 3
    return settings | ({"width": 16, "layers": 1, "batch_size": 48, "learning_rate": 0.02} if "heads" in fields else {})


def log_for(name, users=240):
    """A model of ratings learns nothing from liked items alone, so it also gets disliked ones of other tastes."""
    log = planted_log(users)
    if MODELS[name].needs != "ratings":
        return log
    disliked = planted_log(users, seed=1)
    disliked["item"] = np.random.default_rng(0).permutation(disliked["item"])
    disliked = disliked[disliked["user"].map(taste_of) != disliked["item"].map(taste_of)]
    return pd.concat([log.assign(rating=5), disliked.assign(rating=1)])


def options_for(name):
    return {"items": planted_items()} | (
        {"repeats": True, "split": "user-time"} if MODELS[name].needs == "repeats" else {}
    )


@pytest.fixture(scope="module", params=MODELS)
def run(request, tmp_path_factory):
    name, workspace = request.param, Workspace(tmp_path_factory.mktemp("contract"))
    workspace.add("planted", log_for(name), **options_for(name))
    return workspace.train("planted", name, **quick(name))


def lists_of(model, dataset, users=None):
    return Ranker.for_stage(dataset.test).lists(
        model, np.arange(dataset.test.history.n_users) if users is None else users
    )


def test_finds_planted_tastes(run):
    lists = run.recommend(5)
    in_taste = (lists["user"].map(taste_of) == lists["item"].map(taste_of)).mean()
    if run.info.model in ("popularity", "trending"):
        assert lists["item"].str.split("-").str[1].astype(int).median() < 5
    else:
        assert in_taste > 0.9


def test_lists_are_whole_ordered_and_hold_no_known_item(run):
    lists, parts = run.recommend(100), run.dataset.parts()
    known = pd.concat([parts["train"], parts["validation"]])
    assert lists.merge(known).empty != run.dataset.info.recipe.repeats
    assert not lists.duplicated(["user", "item"]).any()
    open_items = 120 - known.groupby("user")["item"].nunique() * (not run.dataset.info.recipe.repeats)
    assert lists.groupby("user").size().equals(open_items.clip(upper=100))
    assert lists.groupby("user")["score"].is_monotonic_decreasing.all()


def test_repeats_under_a_seed_and_starts_afresh(run):
    model = MODELS[run.info.model](**run.info.settings)
    model.fit(run.dataset.test.history.visitors(0, [Edit(), Edit(added=[5])]), Context(seed=5))
    again = lists_of(model.fit(run.dataset.test.history), run.dataset)
    np.testing.assert_array_equal(again.items, run.read_lists("items"))
    np.testing.assert_array_equal(again.scores, run.read_lists("scores"))


def test_scores_the_same_after_save_and_load(run):
    loaded = lists_of(run.model(), run.dataset)
    np.testing.assert_array_equal(loaded.items, run.read_lists("items"))
    np.testing.assert_array_equal(loaded.scores, run.read_lists("scores"))


def test_one_user_scores_as_in_a_batch(run):
    alone = lists_of(run.model(), run.dataset, np.array([17]))
    np.testing.assert_allclose(alone.scores[0], run.read_lists("scores")[17], rtol=1e-3, atol=1e-5)


def test_explains_its_own_scores(run):
    for row in run.recommend(2).iloc[::37].itertuples():
        explanation = run.explain(row.user, row.item)
        assert (explanation.score, explanation.rank) == (pytest.approx(row.score, rel=1e-4), row.rank)
        if explanation.kind == "exact":
            total = sum(part.value for part in explanation.contributions)
            assert total + explanation.remainder == pytest.approx(explanation.score)
            assert explanation.remainder_means or total == pytest.approx(row.score, rel=1e-3)
        elif explanation.kind == "occlusion":
            assert "would lose" in explanation.sentence
        else:
            assert "similar to" in explanation.sentence
            assert "because" not in explanation.sentence
        if run.info.model not in BASELINES:
            assert taste_of(explanation.contributions[0].item) == taste_of(row.item)


def test_an_unchanged_history_gives_the_stored_list(run):
    stored = run.recommend(5, "Folk-fan2").query("not fallback")
    again = run.what_if("Folk-fan2", k=len(stored))
    assert again["item"].tolist() == stored["item"].tolist()
    np.testing.assert_allclose(again["score"], stored["score"], rtol=1e-3, atol=1e-5)
    assert run.why_not("Folk-fan2", stored["item"].iloc[-1], 1).rank == len(stored)


def test_another_history_brings_another_taste(run):
    operas = [f"Opera-{n}" for n in range(8)]
    everything = run.dataset.items["id"].iloc[
        run.dataset.test.history.sequences([run.dataset.index("user", "Folk-fan2")])[0]
    ]
    for rows in (run.what_if(add=operas, k=5), run.what_if("Folk-fan2", everything, operas, k=5)):
        tastes = rows.query("rank <= 5")["item"].map(taste_of)
        assert ((tastes == "Opera").mean() > 0.7) != (run.info.model in ("popularity", "trending"))
    assert len(run.what_if("Folk-fan2", everything, k=5)) >= 5


def test_declares_itself(run):
    model = MODELS[run.info.model]
    assert model.card.idea
    assert all(info.description for info in model.settings_class.describe())
    with pytest.raises(TailscopeError, match="no setting called 'nope'"):
        model(nope=1)


@pytest.mark.parametrize("name", MODELS)
def test_test_data_has_no_influence(name, add, workspace):
    train = log_for(name, 40)
    tests = [
        frame(("Jazz-fan0", "Folk-1")),
        frame(("Jazz-fan0", "0-new"), ("0-new", "Jazz-1"), ("Metal-fan1", "Opera-2")),
    ]
    first, second = (
        workspace.train(add(train, test=test, **options_for(name)), name, **quick(name, 3)) for test in tests
    )
    pd.testing.assert_frame_equal(first.recommend(100), second.recommend(100))


@pytest.mark.parametrize("name", [name for name, model in MODELS.items() if model.needs != "repeats"])
def test_a_user_who_has_every_item(name, add, workspace):
    log = "user,item,time,rating,title\nu1,A,1,5,Aa\nu1,B,1,4,Bb\nu2,A,1,3,Aa\n"
    run = workspace.train(add(log), name, **quick(name, 3))
    assert run.recommend(10)[["user", "item"]].to_numpy().tolist() == [["u2", "B"]]


@pytest.mark.parametrize("name", MODELS)
def test_without_a_refit_the_model_sees_training_alone(name, add, workspace):
    late = frame(("late", "Jazz-0", 1_709_000_000), ("late", "Jazz-1", 1_711_000_000), columns="user item timestamp")
    dataset = add(pd.concat([log_for(name, 60), late]), **options_for(name) | {"split": "time"})
    run = workspace.train(dataset, name, refit=False, **quick(name, 3))
    assert run.model().data.n_users == 60
    assert len(run.recommend(5, "late")) == 5
    assert run.recommend(5, "late")["fallback"].all() != (name in ("popularity", "trending"))
    assert 0 <= run.evaluate()["recall"] <= 1


def test_listing_models_imports_no_torch():
    code = (
        "import sys, recsys_core.registry as r; [m.settings_class.describe() for m in r.MODELS.values()]; "
        "print('torch' in sys.modules)"
    )
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip()
        == "False"
    )
