import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from recsys_core.embeddings import projections
from recsys_core.embeddings.neighbours import nearest, place
from recsys_core.embeddings.projections import METHOD_NAMES, project
from recsys_core.workspace import views
from tests.logs import taste_of


def test_neighbours_are_by_cosine_and_never_the_item_itself():
    items, cosines = nearest(place(np.array([[3.0, 0], [1, 1], [0, 0]])), 0, 5)
    assert (items.tolist(), cosines.tolist()) == ([1], [pytest.approx(0.7071, abs=1e-4)])


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_a_map_keeps_tastes_apart(method, trained):
    run = trained.run("planted/lightgcn")
    projection = project(run.points(), run.dataset.test.popularity, method)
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


def test_a_sampled_map_says_so_and_still_places_any_item(trained, monkeypatch):
    monkeypatch.setitem(projections.MOST_POINTS, "pca", 40)
    run = trained.run("planted/lightgcn")
    popularity = run.dataset.test.popularity
    projection = project(run.points(), popularity, "pca")
    assert popularity[projection.items].max() == popularity.max()
    assert popularity[projection.items].min() == popularity.min()
    assert "a sample of 40 of 120 items" in views.map_note(run, projection, "pca")
    assert len(views.marked_points(run, projection, list(range(120)))) == 120
