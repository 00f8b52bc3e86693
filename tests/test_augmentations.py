import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from recsys_core import Interactions, TailscopeError, register_augmentation
from recsys_core.self_supervision.augmentations import catalogue, features, graphs, sequences
from recsys_core.self_supervision.augmentations.catalogue import BUILT_IN
from recsys_core.self_supervision.augmentations.contract import Draw
from recsys_core.training.sparse_ops import Graph
from recsys_core.workspace import studies
from recsys_core.workspace.augmenting import preview_augmentation
from tests.logs import frame, taste_of
from tests.test_models import random_data

DATA = random_data(200, 100)
ITEMS = np.arange(10, 20)


def draw(strength, data=DATA, seed=0):
    return Draw(strength, np.random.default_rng(seed), data)


def vectors(rows=200):
    return torch.randn(rows, 8, generator=torch.Generator().manual_seed(0))


def test_mask_crop_and_reorder():
    masked = sequences.mask(ITEMS.copy(), draw(0.3))
    assert ((masked == 100).sum(), (masked == ITEMS).sum()) == (3, 7)
    cropped = sequences.crop(ITEMS, draw(0.4))
    assert cropped.tolist() == list(range(cropped[0], cropped[0] + 6))
    assert len(sequences.crop(ITEMS, draw(1))) == 1
    moved = np.flatnonzero((reordered := sequences.reorder(ITEMS.copy(), draw(0.5))) != ITEMS)
    assert sorted(reordered) == ITEMS.tolist()
    assert 0 < np.ptp(moved) < 5


def test_substitute_and_insert_use_the_most_correlated_item():
    # Items 1 and 2 each share a user with item 0, but item 2's user has had far more. Item 6 shares none.
    data = Interactions.from_matrix([[1, 1, 0, 0, 0, 0, 0], [1, 0, 1, 1, 1, 1, 0], [0, 0, 0, 0, 0, 0, 1]])
    assert sequences.substitute(np.array([0, 1, 6]), draw(1, data)).tolist() == [1, 0, 6]
    assert sequences.insert(np.array([0, 6]), draw(1, data)).tolist() == [1, 0, 6, 6]


def test_short_sequences_are_never_cropped_by_the_mixture():
    one = draw(0.5)
    assert min(len(sequences.any_of_five(ITEMS[:4].copy(), one)) for _ in range(50)) == 4
    assert min(len(sequences.any_of_five(ITEMS.copy(), one)) for _ in range(50)) == 5


def test_edge_and_node_dropout():
    pairs = DATA.matrix
    thinned = graphs.drop_edges(pairs, draw(0.25))
    assert thinned.nnz / pairs.nnz == pytest.approx(0.75, abs=0.02)
    assert (pairs - thinned).min() == 0
    holed = graphs.drop_nodes(pairs, draw(0.25))
    assert (holed.sum(axis=1) == 0).mean() == pytest.approx(0.25, abs=0.1)
    assert Graph(holed).propagate(torch.ones(300, 2)).isfinite().all()


def test_a_subgraph_keeps_every_edge_among_the_nodes_that_it_reaches():
    kept = graphs.sample_subgraph(DATA.matrix, draw(0.4))
    users, items = kept.sum(axis=1) > 0, kept.sum(axis=0) > 0
    assert users.sum() + items.sum() == 180
    assert kept.nnz == DATA.matrix[users][:, items].nnz


def test_diffusion_adds_likely_edges_and_removes_none(planted):
    data = planted.test.history
    added = graphs.diffuse(data.matrix, draw(0.1, data)) - data.matrix
    users, items = added.nonzero()
    assert 0 < added.data.min() <= added.data.max() <= 1
    assert not data.matrix[users, items].any()
    assert added.nnz / data.n_users == pytest.approx(5, abs=1)
    tastes = [
        table["id"].map(taste_of).to_numpy()[rows] for table, rows in ((planted.users, users), (planted.items, items))
    ]
    assert (tastes[0] == tastes[1]).mean() > 0.9


def test_feature_augmentations():
    table = vectors()
    noise = features.add_noise(table, draw(0.1)) - table
    torch.testing.assert_close(noise.norm(dim=1), torch.full((200,), 0.1))
    assert (noise * table >= 0).all()
    dropped = features.drop_features(table, draw(0.25))
    assert ((dropped == 0) | (dropped == table)).all()
    assert (dropped == 0).float().mean() == pytest.approx(0.25, abs=0.03)
    shuffled = features.shuffle_rows(table, draw(1))
    assert sorted(shuffled.tolist()) == sorted(table.tolist()) != shuffled.tolist() != table.tolist()
    mixed = features.mix_rows(torch.eye(50), draw(0.2))
    assert 0.8 <= mixed.diagonal().min() < 0.9
    torch.testing.assert_close(mixed.sum(dim=1), torch.ones(50))
    centroids, labels = features.move_to_centroids(table, draw(1)).unique(dim=0, return_inverse=True)
    assert len(centroids) == 20
    torch.testing.assert_close(centroids[3], table[labels == 3].mean(dim=0))


def test_model_augmentations():
    masked = features.mask_neurons(torch.ones(200, 50), draw(0.5))
    assert (masked.unique().tolist(), masked.mean().item()) == ([0, 2], pytest.approx(1, abs=0.05))
    assert features.drop_layers(1000, draw(0.3)).mean() == pytest.approx(0.7, abs=0.05)


@pytest.mark.parametrize("name", [name for name, entry in BUILT_IN.items() if entry.acts_on])
def test_the_preview_shows_a_change_that_grows_from_none(name, trained):
    dataset = trained.dataset("planted")
    assert preview_augmentation(dataset, name, "Jazz-fan0", 0).sentence == "This draw changes nothing."
    made = preview_augmentation(dataset, name, "Jazz-fan0", 0.9, seed=1)
    assert made.effects
    before, after = made.vectors or (made.before, made.after)
    assert before != after or {state for *_, state in made.edges} - {"kept"}


def test_the_preview_counts_the_tail_items_that_edge_dropout_cuts_off(add):
    rows = [(user, item) for user in range(500) for item in ("common", f"own{user}")]
    made = preview_augmentation(add(frame(*rows)), "edge-dropout", "0", 0.3)
    cut_off = {effect.bucket: effect.value for effect in made.effects if "cut off" in effect.measure}
    assert list(cut_off.values()) == [0, pytest.approx(0.3, abs=0.06)]


@pytest.fixture
def own(monkeypatch):
    monkeypatch.setattr(catalogue, "_own", {})


@pytest.mark.parametrize(("acts_on", "model"), [("graph", "graph-ssl"), ("sequence", "sequence-ssl")])
def test_an_augmentation_sees_nothing_that_is_held_out(acts_on, model, own, planted, workspace):
    seen = []

    @register_augmentation("spy", acts_on)
    def spy(value, draw):
        seen.append((value, draw.data))
        return value

    workspace.train(planted, model, augmentation="spy", steps=2, refit=False, width=8)
    training = planted.validation.history
    whole = {tuple(items) for items in training.sequences(np.arange(training.n_users))}
    for value, data in seen:
        assert (data.matrix != training.matrix).nnz == 0
        assert tuple(value) in whole if acts_on == "sequence" else (value != training.matrix).nnz == 0
    assert seen


def test_an_own_augmentation_joins_the_studies_and_its_runs_open_without_it(own, planted, workspace):
    register_augmentation("halve", "graph")(lambda pairs, draw: pairs * 0.5)
    study = studies.find_study("graph-augmentations").model_copy(update={"base": {"steps": 2, "width": 4}})
    cell, run = studies.run_study(workspace, planted, study)[-1]
    assert cell.series.startswith("halve@")
    assert "halve" not in str(studies.find_study("sequence-augmentations"))
    register_augmentation("halve", "graph")(lambda pairs, draw: pairs * 0.25)
    assert studies.plan_study(planted, studies.find_study("graph-augmentations"))[-1].series != cell.series
    catalogue._own.clear()
    (saved,) = studies.saved_studies(workspace)
    assert studies.plan_study(planted, saved, {run.id})[-1].plan.id == run.id
    assert run.explain("Jazz-fan0", "Jazz-29").kind == "exact"
    with pytest.raises(TailscopeError, match="No augmentation called 'halve@.*' is registered"):
        studies.plan_study(planted, saved)


@pytest.mark.parametrize(
    ("acts_on", "change"),
    [
        ("graph", lambda pairs, draw: pairs[1:]),
        ("sequence", lambda items, draw: items + 500),
        ("features", lambda table, draw: table[1:]),
    ],
)
def test_a_faulty_augmentation_gets_a_plain_message(acts_on, change, own, planted, workspace):
    register_augmentation("faulty", acts_on)(change)
    with pytest.raises(TailscopeError, match="must return"):
        workspace.train(
            planted, "sequence-ssl" if acts_on == "sequence" else "graph-ssl", augmentation="faulty", steps=1
        )


def test_a_file_brings_an_augmentation_to_another_process(write):
    path = write(
        "import recsys_core\nrecsys_core.register_augmentation('mine', 'graph')(lambda pairs, draw: pairs)", "own.py"
    )
    code = (
        "from recsys_core.workspace.studies import find_study; "
        "print(find_study('graph-augmentations').series[-1].label)"
    )
    assert subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | {"TAILSCOPE_AUGMENTATIONS": str(path)}
    ).startswith(b"mine@")
