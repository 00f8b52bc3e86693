import io
import multiprocessing
import shutil
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn import manifold
from sklearn.neighbors import NearestNeighbors

from recsys_core import Workspace
from recsys_core.embeddings import projections
from recsys_core.embeddings.neighbours import nearest, place
from recsys_core.embeddings.projections import METHOD_NAMES, project
from recsys_core.embeddings.trust import trustworthiness
from recsys_core.workspace import maps
from tests.logs import taste_of


def test_neighbours_are_by_cosine_and_never_the_item_itself():
    items, cosines = nearest(place(np.array([[3.0, 0], [1, 1], [0, 0]])), 0, 5)
    assert (items.tolist(), cosines.tolist()) == ([1], [pytest.approx(0.7071, abs=1e-4)])


def interpreted_umap(points, popularity):
    """Real UMAP, in a process where numba compiles nothing: on so few points that is ten times faster."""
    import umap.umap_

    def fetch_add(array, index, value):
        array[index] += value
        return array[index] - value

    umap.umap_._atomic_fetch_add_at = fetch_add
    return project(points, popularity, "umap")


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_a_map_keeps_tastes_apart(method, trained, monkeypatch):
    run = trained.run("planted/lightgcn")
    if method == "umap":
        monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            projection = pool.submit(interpreted_umap, run.points(), run.dataset.test.popularity).result()
    else:
        updates = []
        projection = project(run.points(), run.dataset.test.popularity, method, updates.append)
        assert bool(updates) == (method == "tsne")
    tastes = run.dataset.items["id"].map(taste_of).to_numpy()[projection.items]
    closest = NearestNeighbors(n_neighbors=1).fit(projection.points).kneighbors()[1][:, 0]
    assert projection.method == method
    assert (tastes == tastes[closest]).mean() > (0.7 if method == "pca" else 0.95)


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_awkward_vectors(method):
    few = project(place(np.array([[1, 1], [0, 0], [1, 2], [2, 1], [-1, -1.0]])), np.ones(5), method)
    assert (few.method, few.items.tolist(), np.isfinite(few.points).all()) == ("pca", [0, 2, 3, 4], True)
    genres = project(np.eye(3, dtype=np.float32)[np.arange(50) % 3], np.ones(50), method)
    assert len(np.unique(genres.points.round(5), axis=0)) == 3


@pytest.fixture
def copied(trained, tmp_path):
    """Nothing is remembered of its runs, and they may be written to."""
    return Workspace(shutil.copytree(trained.home, tmp_path / "copy"))


def test_a_sampled_map_says_so_and_still_places_any_item(copied, monkeypatch):
    monkeypatch.setitem(projections.MOST_POINTS, "pca", 40)
    shown = maps.Map(copied.run("planted/lightgcn"), "item", "pca")
    popularity = shown.dataset.test.popularity
    assert popularity[shown.projection.items].max() == popularity.max()
    assert popularity[shown.projection.items].min() == popularity.min()
    assert "a sample of 40 of 120 items" in shown.note()
    assert len(shown.marked(range(120))) == 120
    saved = pd.read_parquet(io.BytesIO(shown.parquet()))
    assert (len(saved), saved["x"].count()) == (120, 40)
    np.testing.assert_array_equal(np.stack(saved["vector"]), shown.run.vectors())


@pytest.mark.parametrize("name", ["item-knn", "ease"])
def test_item_item_weights_give_a_map(name, copied):
    run = copied.run(f"planted/{name}")
    assert (maps.kinds_of(run), maps.needs_vectors(run)) == (["item"], True)
    assert set(run.neighbours("Jazz-3")["item"].map(taste_of)) == {"Jazz"}
    assert not maps.needs_vectors(run)
    assert maps.kinds_of(copied.run("planted/popularity")) == []


@pytest.mark.parametrize("kind", ["item", "user", "both"])
def test_clusters_are_named_by_their_taste_and_a_region_by_what_it_holds(kind, trained):
    run = trained.run("planted/lightgcn")
    points = maps.Map(run, kind, "pca").points("Cluster")
    named = points["group"].str.contains("jazz")
    assert (
        (points["id"][named].map(taste_of) == "Jazz").mean() > 0.4 < named[points["id"].map(taste_of) == "Jazz"].mean()
    )
    sentence, members, recalls = maps.region(
        [run], kind, points["index"][points["id"].str.startswith("Jazz")].to_numpy()
    )
    assert ("Far more common here: jazz" in sentence) == (kind != "user")
    assert len(members) == {"item": 30, "user": 60, "both": 90}[kind]
    assert recalls["targets"][0] == run.dataset.parts()["test"]["item"].str.startswith("Jazz").sum()


def test_a_second_map_is_turned_onto_the_first():
    points = np.random.default_rng(0).standard_normal((30, 2))
    moved = 3 * points @ np.array([[0.6, 0.8], [0.8, -0.6]]) + 5
    np.testing.assert_allclose(projections.aligned(moved, np.arange(20), points[:20]), points, atol=1e-9)


def test_trust_matches_scikit_learn_and_noise_shows_as_chance(trained):
    vectors = np.random.default_rng(0).standard_normal((200, 6))
    assert trustworthiness(vectors, vectors[:, :2])[0] == pytest.approx(
        manifold.trustworthiness(vectors, vectors[:, :2], n_neighbors=10)
    )
    rows = maps.agreement(trained.run("planted/lightgcn"))
    assert (rows["value"] > 0.9).all()
    np.testing.assert_allclose(rows["chance"], 29 / 119)
