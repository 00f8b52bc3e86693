"""Each model against its formula."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

from recsys_core import Comparison, Context, Interactions, TailscopeError
from recsys_core.models import ease
from recsys_core.models.graph_network import GraphNetwork
from recsys_core.progress import silent
from recsys_core.registry import MODELS
from recsys_core.training.loop import train
from recsys_core.training.losses import info_nce
from recsys_core.training.sampling import draw_triples
from recsys_core.training.softmax import softmax_loss
from recsys_core.training.sparse_ops import Graph, margins, sparse_times
from tests.logs import frame, planted_log

TOY = Interactions.from_matrix([[1, 1, 0, 0], [1, 1, 1, 0], [0, 1, 1, 1], [1, 0, 0, 0]])


def random_data(users, items, seed=0):
    matrix = np.random.default_rng(seed).random((users, items)) < 0.3
    matrix[:, 0] = matrix[0] = True
    return Interactions.from_matrix(matrix * np.random.default_rng(seed).integers(1, 9, matrix.shape))


def dense_scores(model):
    scores = model.score(np.arange(model.data.n_users))
    return scores.toarray() if sparse.issparse(scores) else scores


@pytest.mark.parametrize(
    ("name", "settings", "parts_of_c", "score_of_d"),
    [
        ("item-knn", {"shrinkage": 1}, [0.2899, 0.5798], 0.3660),
        ("ease", {"l2": 1}, [0.05, 0.4], 0.0417),
        ("rp3beta", {"alpha": 1, "beta": 0.5, "normalise": False}, [0.0786, 0.1571], 0.1111),
        ("pure-svd", {"width": 2}, [-0.0561, 0.3705], -0.0561),
        ("user-knn", {}, [6**-0.5, 2 * 6**-0.5], 6**-0.5),
    ],
)
def test_hand_worked_scores(name, settings, parts_of_c, score_of_d):
    model = MODELS[name](**settings).fit(TOY)
    assert model.contributions(0, 2) == pytest.approx(parts_of_c, abs=1e-4)
    assert dense_scores(model)[0, 2:] == pytest.approx([sum(parts_of_c), score_of_d], abs=1e-4)


def test_knn_keeps_each_candidates_nearest():
    weights = MODELS["item-knn"](neighbours=3).fit(random_data(30, 12)).weights.toarray()
    assert ((weights > 0).sum(axis=0) == 3).all()
    assert not weights.diagonal().any()


@pytest.mark.parametrize("shape", [(300, 280), (280, 300)])
@pytest.mark.parametrize("use_values", [False, True])
def test_ease_equals_the_closed_form_from_either_side(shape, use_values):
    data = random_data(*shape)
    x = (data.log_values if use_values else data.matrix).toarray().astype(float)
    inverse = np.linalg.inv(x.T @ x + 30 * np.eye(shape[1]))
    weights = np.eye(shape[1]) - inverse / inverse.diagonal()
    model = MODELS["ease"](l2=30, use_values=use_values).fit(data)
    np.testing.assert_allclose(dense_scores(model), x @ weights, atol=1e-3)
    np.testing.assert_allclose(model.contributions(5, 0), (x[5] * weights[:, 0])[x[5] > 0], atol=1e-4)


def test_ease_refuses_a_size_that_it_cannot_invert(planted, workspace, monkeypatch):
    monkeypatch.setattr(ease, "LARGEST_SIDE", 50)
    with pytest.raises(TailscopeError, match="the limit is 50 users or items. These can: popularity, .*ials"):
        workspace.train(planted, "ease")


@pytest.mark.parametrize(
    ("data", "epochs"),
    [(Interactions.from_matrix([[1, 1, 0, 0], [0, 1, 1, 0], [1, 0, 1, 1]]), 1), (random_data(40, 90), 5)],
)
def test_ials_contributions_sum_to_the_score(data, epochs):
    model = MODELS["ials"](epochs=epochs, l2=0.5).fit(data)
    sums = [[model.contributions(user, item).sum() for item in range(4)] for user in range(3)]
    np.testing.assert_allclose(sums, dense_scores(model)[:3, :4], atol=1e-5)


def test_ials_loss_falls_with_every_sweep():
    data = random_data(40, 30)
    x, losses = data.matrix.toarray(), []
    for epochs in range(1, 6):
        model = MODELS["ials"](epochs=epochs, width=4, alpha=3, l2=2).fit(data)
        norms = (model.user_vectors**2).sum() + (model.item_vectors**2).sum()
        losses.append(((1 + 3 * x) * (x - dense_scores(model)) ** 2).sum() + 2 * norms)
    assert (np.diff(losses) < 0).all()


def test_bpr_repeats_across_threads_and_follows_its_seed():
    data = random_data(200, 900)
    first, again, other = (MODELS["bpr"](epochs=3).fit(data, Context(seed)).item_vectors for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_divergence_says_what_to_change():
    with pytest.raises(TailscopeError, match="diverged.*Lower the learning rate"):
        MODELS["bpr"](learning_rate=10, l2=10).fit(random_data(60, 40))


def test_a_knn_user_without_evidence_gets_a_labelled_fallback(add, workspace):
    dataset = add(frame(("loner", "odd"), ("a", "x"), ("a", "y"), ("b", "x")), test=frame(("loner", "x")))
    run = workspace.train(dataset, "item-knn")
    assert run.recommend(5, "loner")[["item", "fallback"]].to_numpy().tolist() == [["x", True], ["y", True]]
    result = run.evaluate(1)
    assert (result["users"], result["users_with_fallback"], result["recall"]) == (1, 1, 1)
    assert "is a fallback" in run.explain("loner", "x").sentence


def test_trending_finds_the_recent_window_and_needs_times(add, workspace):
    rng = np.random.default_rng(0)
    log = frame(
        *[(rng.integers(300), day // 25 * 30 + rng.integers(30), day) for day in range(100) for _ in range(30)],
        columns="user item time",
    )
    popularity, trending = workspace.baselines(add(log, split="time"))
    assert trending.info.settings["window"] < 30
    assert Comparison([popularity, trending]).baseline is trending
    with pytest.raises(TailscopeError, match="trending cannot be trained.*needs times"):
        workspace.train(add(log, time="none"), "trending")


def test_triples_hold_a_known_and_an_unknown_item():
    data = random_data(20, 15)
    users, positives, negatives = draw_triples(data.matrix, 5000, 1, np.random.default_rng(0))
    assert data.matrix[users, positives].all()
    assert not data.matrix[users, negatives].any()
    assert set(users) == set(range(1, 20))


def test_sparse_operations_match_plain_torch():
    data = random_data(9, 7)
    x = torch.tensor(data.matrix.toarray())
    scaled = x / (x.sum(1, keepdim=True) * x.sum(0)).sqrt()
    adjacency = torch.block_diag(scaled, scaled.T).roll(9, dims=1)
    triples = draw_triples(data.matrix, 50, 1, np.random.default_rng(0)) + np.array([[0], [9], [9]], dtype=np.int32)
    vectors = torch.randn(16, 5, generator=torch.Generator().manual_seed(0), requires_grad=True)
    ours = margins(Graph(data.matrix).propagate(vectors, [0.2, 0.3, 0.5]), triples)
    user, positive, negative = (0.2 * vectors + 0.3 * adjacency @ vectors + 0.5 * adjacency @ adjacency @ vectors)[
        torch.tensor(triples)
    ]
    plain = (user * (positive - negative)).sum(1)
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(*(torch.autograd.grad(result.sin().sum(), vectors)[0] for result in (ours, plain)))


def test_the_softmax_kernel_and_sparse_product_match_plain_torch():
    generator, rows = torch.Generator().manual_seed(0), random_data(300, 40).matrix
    table, keys, bias = (
        torch.randn(shape, generator=generator, requires_grad=True) for shape in ((40, 6), (40, 6), (40,))
    )
    dense = torch.tensor(rows.toarray())
    ours = softmax_loss(sparse_times(rows, table), keys, rows, bias)
    plain = -((dense @ table @ keys.T + bias).log_softmax(dim=1) * dense).sum() / 300
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(
        *(torch.autograd.grad(loss, (table, keys, bias)) for loss in (ours, plain)), atol=1e-4, rtol=1e-4
    )


def test_the_loop_keeps_the_best_running_average():
    point, seen = torch.zeros(1, requires_grad=True), []

    def validate():
        seen.append(point.item())
        return 1 / (1 + abs(point.item() - 25))

    assert train(torch.optim.SGD([point], lr=1), lambda _: -point.sum(), None, validate, silent) == 30
    assert 8 < seen[0] < 10
    assert point.item() == seen[2]


def test_info_nce():
    assert info_nce(torch.ones(4, 3), torch.ones(4, 3), 0.2).item() == pytest.approx(np.log(4))
    assert info_nce(torch.eye(2), torch.eye(2), 0.2).item() == pytest.approx(0.006715, abs=1e-6)
    views = torch.randn(2, 600, 4, generator=torch.Generator().manual_seed(0), requires_grad=True)
    first, second = torch.nn.functional.normalize(views, dim=2)
    plain = torch.nn.functional.cross_entropy(first @ second.T / 0.5, torch.arange(600))
    torch.testing.assert_close(*(torch.autograd.grad(loss, views)[0] for loss in (info_nce(*views, 0.5), plain)))


def test_the_penalty_is_on_layer_zero_whatever_the_depth():
    networks = [
        GraphNetwork(TOY, MODELS["lightgcn"](layers=layers, batch_size=64).settings, Context()) for layers in (1, 3)
    ]
    triples = networks[0].next_triples()
    expected = networks[0].embeddings[torch.tensor(triples)].square().sum() / 64 * networks[0].settings.l2 / 2
    assert [network.penalty(triples).item() for network in networks] == pytest.approx([expected.item()] * 2)


@pytest.mark.parametrize("own_vector", [True, False])
def test_lightgcns_remainder_is_the_users_own_vector(own_vector):
    model = MODELS["lightgcn"](own_vector=own_vector)
    model.data, network = TOY, GraphNetwork(TOY, model.settings, Context())
    model.user_vectors, model.item_vectors, model.item_messages = network.export()
    own = own_vector * network.embeddings[0].detach().numpy() @ model.item_vectors[2] / 4
    assert model.contributions(0, 2).sum() + own == pytest.approx(dense_scores(model)[0, 2], abs=1e-6)


def test_steps_are_chosen_on_validation_and_both_stages_are_kept(add, workspace):
    run = workspace.train(add(planted_log(80)), "lightgcn")
    curve = pd.DataFrame(map(vars, run.info.curve))
    best = curve.loc[curve["validation"].idxmax()]
    assert (run.info.settings["steps"], run.info.validation_ndcg) == (best["step"], pytest.approx(best["validation"]))
    assert curve.query("stage == 'Final fit'")["step"].max() == best["step"]
    assert (run.folder / "validation.safetensors").exists()
    assert not (workspace.train(run.dataset, "ease").folder / "validation.safetensors").exists()


def test_the_defaults_beat_popularity_on_the_demo(workspace):
    demo = workspace.dataset("demo")
    assert (demo.info.users, demo.info.items, demo.info.interactions, demo.titles[0]) == (
        671,
        9066,
        100004,
        "Toy Story (1995)",
    )
    popularity = workspace.train("demo", "popularity").evaluate()["ndcg"]
    for name in ("item-knn", "ease", "ials", "bpr", "lightgcn"):
        short = {"steps": 100} if name == "lightgcn" else {}
        assert workspace.train("demo", name, **short).evaluate()["ndcg"] > 1.1 * popularity, name
