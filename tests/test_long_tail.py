import numpy as np
import pytest
import torch

from recsys_core import Context, TailscopeError, TradeOff, Workspace
from recsys_core.evaluation.metrics import per_owner
from recsys_core.evaluation.tradeoff import (
    OVERALL_RECALL,
    TAIL_RECALL,
    Recalls,
    best_within,
    recall_measure,
    recall_samples,
)
from recsys_core.models.protocf_network import Networks, distillation_loss, draw_users
from recsys_core.registry import MODELS
from recsys_core.workspace.exporting import pack_run
from recsys_core.workspace.tradeoff import traced
from tests.logs import frame, planted_items, planted_log, taste_of
from tests.test_models import dense_scores, random_data

SHORT = {"base_steps": 30, "steps": 20, "width": 16}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A long-tailed log, on which a list of 50 is far from the whole catalogue."""
    rng, workspace = np.random.default_rng(0), Workspace(tmp_path_factory.mktemp("tail"))
    rows = [(user, f"{user % 2}-{int(400 * rng.random() ** 3)}") for user in range(400) for _ in range(25)]
    workspace.add("tailed", frame(*rows))
    workspace.add("planted", planted_log(), items=planted_items())
    return workspace


@pytest.fixture(scope="module")
def run(home):
    return home.train("tailed", "protocf", **SHORT)


def test_support_and_queries_never_overlap():
    by_item = random_data(60, 40).by_item
    queries, support = draw_users(by_item, 5, 10, np.random.default_rng(0))
    sizes = np.diff(by_item.indptr)
    assert queries.multiply(support).nnz == 0
    assert (by_item - queries - support).min() == 0
    assert queries.sum(axis=1).tolist() == np.minimum(5, sizes // 2).tolist()
    assert support.sum(axis=1).tolist() == np.minimum(10, sizes - np.minimum(5, sizes // 2)).tolist()


def test_episodes_leave_the_base_alone_and_a_blend_of_zero_is_the_base(home):
    data = home.dataset("planted").test.history
    short, long = (MODELS["protocf"](**SHORT | {"steps": steps}, blend=0, penalty=0).fit(data) for steps in (1, 9))
    np.testing.assert_array_equal(dense_scores(short), dense_scores(long))
    np.testing.assert_allclose(dense_scores(long), long.user_vectors[:, :16] @ long.item_vectors[:, :16].T, atol=1e-6)
    assert not np.allclose(dense_scores(short.blended(1, 0)), dense_scores(long.blended(1, 0)))


def test_every_option_changes_the_prototypes(home):
    data = home.dataset("planted").test.history
    options = [{}, {"gate": False}, {"groups": 0}, {"groups": 3}, {"distillation": 0}, {"shots": 1}, {"support": 2}]
    options += [{"hide_target": False}, {"episode": 20}, {"base": "mf"}, {"base": "lightgcn"}]
    made = {
        MODELS["protocf"](base_steps=2, steps=2, width=8, **option).fit(data).item_vectors[:, 8:].tobytes()
        for option in options
    }
    assert len(made) == len(options)


def test_with_no_groups_a_prototype_is_the_mean_of_its_users():
    data = random_data(30, 20)
    users, items = (
        table[:, 8:] for table in Networks(data, MODELS["protocf"](groups=0, width=8).settings, Context()).export()
    )
    means = data.by_item @ users
    np.testing.assert_allclose(items, means / np.linalg.norm(means, axis=1, keepdims=True), atol=1e-5)


def test_distillation_is_lowest_for_a_student_like_the_teacher():
    teacher, other = torch.nn.functional.normalize(
        torch.randn(2, 30, 4, generator=torch.Generator().manual_seed(0)), dim=2
    )
    assert distillation_loss(teacher, teacher) < distillation_loss(teacher, other) / 3


@pytest.mark.parametrize("base", ["autoencoder", "mf", "lightgcn"])
def test_a_new_item_gets_a_prototype_from_its_first_users(base, home):
    run = home.train("planted", "protocf", base=base, blend=0.5, penalty=0, **SHORT)
    new = run.prototype(users=["Opera-fan3", "Opera-fan7"])
    assert {taste_of(row[0]) for row in new.under_prototype[:5] + new.audience} == {"Opera"}
    known = run.prototype("Jazz-29")
    assert run.prototype(users=known.support).under_prototype[0][::2] == ("Jazz-29", pytest.approx(1, abs=1e-5))
    explanation = run.explain("Jazz-fan0", "Jazz-29")
    assert explanation.kind == ("occlusion" if base == "autoencoder" else "similarity")
    assert sum(value for _, value in explanation.particulars.rows) == pytest.approx(explanation.score, abs=1e-5)
    with pytest.raises(TailscopeError, match="at least one user"):
        run.prototype()


def test_the_budget_is_spent_between_measured_levels():
    recalls = [Recalls(1, 0.1), Recalls(0.9, 0.3), Recalls(0.5, 0.9)]
    assert best_within([0, 1, 2], recalls, 0.949)[1] == 0.5
    assert best_within([0, 1, 2], recalls, 2)[1] == 0


def test_the_default_blend_keeps_its_budget_on_validation(home):
    run = home.train("tailed", "protocf", refit=False, **SHORT)
    measure, model = recall_measure(run.dataset.validation), run.model()
    (base,), (chosen,) = measure(model.blended(0, 0), [0]), measure(model, [0])
    assert chosen.overall > 0.98 * base.overall
    assert run.info.settings["blend"] > 0


@pytest.mark.parametrize("model", ["popularity", "item-knn", "ease", "ials"])
def test_a_penalty_reranks_any_model(model, home, tmp_path):
    parent = home.train("tailed", model)
    penalty = parent.recommend(1)["score"].median() / 2
    child = home.rerank(parent, penalty)
    assert child.evaluate()["tail_share"] > parent.evaluate()["tail_share"]
    assert home.rerank(parent.id, penalty).id == child.id
    assert not child.is_baseline
    first = child.recommend(1, "7").iloc[0]
    users = parent.dataset.test.popularity[parent.dataset.index("item", first["item"])]
    explanation = child.explain("7", first["item"])
    assert (
        explanation.score
        == pytest.approx(first["score"], abs=1e-4)
        == pytest.approx(parent.explain("7", first["item"]).score - penalty * np.log1p(users), abs=1e-4)
    )
    assert sum(part.value for part in explanation.contributions) + explanation.remainder == pytest.approx(
        explanation.score
    )
    pack_run(child.folder, tmp_path / "child.zip")
    home.remove_run(parent.id)
    home.remove_run(child.id)
    assert home.load_run(tmp_path / "child.zip").what_if("7", k=1)["item"][0] == first["item"]


def test_a_choice_is_made_on_validation_and_the_saved_run_is_what_was_shown(home, run):
    trade = TradeOff([run, home.train("tailed", "ials")])
    assert trade.table["method"].nunique() == 4
    for start, origin in trade.starts.items():
        point = trade.within(0.05, start).iloc[0]
        allowed = trade.table[trade.table["validation_overall"] >= 0.95 * origin["validation_overall"]]
        assert point["validation_tail"] == allowed["validation_tail"].max()
        saved = home.rerank(
            trade.runs[point["run"]], point["penalty"], None if np.isnan(point["blend"]) else point["blend"]
        )
        samples = recall_samples(saved.dataset.test, saved.ranks)
        assert [samples[name].estimate.value for name in (OVERALL_RECALL, TAIL_RECALL)] == pytest.approx(
            [point["overall"], point["tail"]], abs=1e-3
        )
        assert point["method"] in trade.sentence(point, start)
    user, changes = next(iter(trade.changed_lists(point, start).items()))
    assert set(changes.query("change == 'enters'")["item"]) <= set(saved.recommend(50, user)["item"])


def test_the_command_line_reranks(cli, planted):
    parent = cli("train", "planted", "ease", "--json")["run"]
    assert (
        cli("evaluate", cli("rerank", parent, "--penalty", 0.1, "--json")["run"], "--json")["label"]
        == "ease + penalty 0.1"
    )
    assert "only a protocf run has a blend" in cli("rerank", parent, "--blend", 0.5, status=2)


def test_a_large_trade_off_rests_on_a_sample_and_reports_progress(planted, workspace, monkeypatch):
    monkeypatch.setattr("recsys_core.workspace.reranking.TRACED_USERS", 50)
    run, shares = workspace.train(planted, "ials"), []
    traced(run, lambda update: shares.append(update.share))
    trade, stage = TradeOff([run]), run.dataset.test
    kept = np.isin(stage.target_users, trade.stage.evaluated_users)
    assert len(trade.stage.evaluated_users) == 50 < len(stage.evaluated_users)
    by_hand = np.nanmean(per_owner("recall", stage.target_users[kept], run.ranks[kept], 50))
    assert trade.starts["ials"]["overall"] == pytest.approx(by_hand)
    assert "fixed sample" in trade.sentence(trade.within(0.5).iloc[0])
    assert max(shares) >= 0.5
