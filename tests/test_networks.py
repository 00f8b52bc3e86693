"""What is particular to neural collaborative filtering, CML and the two-stage model."""

import numpy as np
import pytest
import torch

from recsys_core import Context
from recsys_core.models import ncf_network
from recsys_core.models.cml_network import MetricSpace, _find_impostors
from recsys_core.registry import MODELS
from tests.logs import frame, planted_items, planted_log, taste_of
from tests.test_models import dense_scores, random_data


@pytest.mark.parametrize("layers", [0, 1, 3])
def test_numpy_scores_are_the_networks_logits(layers):
    data, model = random_data(6, 9), MODELS["neumf"](layers=layers, width=4)
    branches = [branch(data, model.settings) for branch in (ncf_network._Gmf, ncf_network._Mlp)]
    users, items = torch.cartesian_prod(torch.arange(6), torch.arange(9)).T
    logits = sum(branch(users, items + 6) for branch in branches).detach().numpy().reshape(6, 9)
    np.testing.assert_allclose(dense_scores(model.restore(data, ncf_network._export(branches))), logits, atol=1e-5)


def test_pretrained_neumf_starts_as_the_mean_of_its_branches(monkeypatch):
    monkeypatch.setattr(ncf_network, "_SGD_RATE", 0)
    data, alone = random_data(20, 15), {}

    def remember(model):
        alone[tuple(name for name in ("gmf_users", "mlp_users") if name in model.tables)] = dense_scores(model)
        return len(alone)

    monkeypatch.setattr("recsys_core.training.loop.MOST_PACES", 1)
    joined = MODELS["neumf"]().fit(data, Context(validate=remember))
    np.testing.assert_allclose(dense_scores(joined), (alone["gmf_users",] + alone["mlp_users",]) / 2, atol=1e-5)


def test_without_a_hidden_layer_everyone_gets_one_order():
    scores = dense_scores(MODELS["mlp"](layers=0, steps=5).fit(random_data(10, 12)))
    np.testing.assert_allclose(scores - scores[:, :1], np.tile(scores[0] - scores[0, 0], (10, 1)), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("neumf", [{"loss": "pairwise"}, {"negatives": 1}, {"layers": 2}, {"pretrain": False}, {"l2": 1}]),
        ("cml", [{"rank_weight": False}, {"negatives": 1}, {"covariance": 0}, {"features": 1}, {"margin": 0.1}]),
    ],
)
def test_every_option_changes_the_scores(name, options, planted):
    short = dict.fromkeys(MODELS[name].validated, 3) | {"batch_size": 256}
    results = {
        dense_scores(MODELS[name](**short, **option).fit(planted.test.history)).tobytes() for option in [{}, *options]
    }
    assert len(results) == len(options) + 1


def test_cml_keeps_the_nearest_impostor_and_counts_them():
    points = np.array([[0], [0.5], [0.9], [0.1], [2]], dtype=np.float32)
    triples, impostors = np.zeros((3, 1), dtype=np.int32), np.zeros(1, dtype=np.float32)
    starts, items, seed = np.array([0, 1], dtype=np.int32), np.zeros(1, dtype=np.int32), np.ones(1, dtype=np.uint64)
    _find_impostors(0, 1, points, starts, items, triples, impostors, 900, np.float32(1), seed)
    assert triples[2, 0] == 2
    assert impostors[0] / 900 == pytest.approx(2 / 3, abs=0.06)


def test_cml_stays_in_the_ball_and_measures_by_distance(planted, workspace):
    run = workspace.train(planted, "cml", steps=40, batch_size=2048)
    model = run.model()
    assert np.linalg.norm(np.vstack([model.user_vectors, model.item_vectors]), axis=1).max() <= 1 + 1e-6
    squares = ((model.user_vectors[0] - model.item_vectors) ** 2).sum(axis=1)
    assert np.ptp(2 * dense_scores(model)[0] + squares) < 1e-5
    items, users = run.neighbours("Jazz-3"), run.neighbours("Folk-fan2", "user")
    first, second = (model.item_vectors[planted.index("item", id)] for id in ("Jazz-3", items["item"][0]))
    assert items["distance"][0] == pytest.approx(np.linalg.norm(first - second))
    assert (set(items["item"].map(taste_of)), set(users["user"].map(taste_of))) == ({"Jazz"}, {"Folk"})
    assert run.explain("Jazz-fan0", "Jazz-29").measure == "distance"


def test_cmls_features_draw_items_with_the_same_attributes_together(planted):
    def spread_within_a_taste(features):
        space = MetricSpace(
            planted.test.history, MODELS["cml"](features=features, batch_size=8).settings, np.random.default_rng(0)
        )
        optimiser = space.optimiser()
        for _ in range(30):
            optimiser.zero_grad()
            space.loss().backward()
            optimiser.step()
        return space.export()[240:][planted.items["id"].str.startswith("Jazz")].std(axis=0).mean()

    assert spread_within_a_taste(10) < spread_within_a_taste(0) / 2


def test_stage_two_ranks_only_what_stage_one_lets_through(add, workspace):
    dataset = add(
        planted_log(),
        items=planted_items(),
        test=frame(("Jazz-fan0", "Opera-29"), ("Folk-fan2", "Folk-0"), ("Folk-fan6", "Folk-1")),
    )
    run = workspace.train(dataset, "two-stage", steps=60, candidates=7)
    lists = run.recommend(20)
    assert set(lists[~lists["fallback"]].groupby("user").size()) == {7}
    assert f"lets through {run.evaluate(7)['recall']:.0%}" in run.info.notes[0]
