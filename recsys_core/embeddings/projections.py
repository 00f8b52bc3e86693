"""Vectors as points on a page. UMAP and t-SNE are imported only when called, and only the projector calls them."""

import warnings
from dataclasses import dataclass

import numpy as np

from recsys_core.embeddings.neighbours import nearest

METHOD_NAMES = {"pca": "PCA", "umap": "UMAP", "tsne": "t-SNE"}
MOST_POINTS = {"pca": 10_000, "umap": 10_000, "tsne": 3_000}
FEWEST_POINTS = 20
"""With fewer distinct vectors there are no neighbourhoods to keep, and every method gives way to PCA."""
_NEIGHBOURS = 15


@dataclass(frozen=True)
class Projection:
    items: np.ndarray
    """Sorted. Items with a zero vector are not placed."""
    points: np.ndarray
    method: str
    """The one that was used."""

    def locate(self, units: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Points for any items. One outside the sample sits among its three nearest inside it; NaN if it has none."""
        points = np.full((len(items), 2), np.nan)
        for n, item in enumerate(items):
            anchors = [item] if item in self.items else nearest(units, item, 3, "distance", self.items)[0]
            if len(anchors):
                points[n] = np.median(self.points[np.searchsorted(self.items, anchors)], axis=0)
        return points


def sample_items(popularity: np.ndarray, placeable: np.ndarray, most: int) -> np.ndarray:
    """The most popular items for a quarter of the sample, and then even steps down the rest of the curve."""
    order = np.flatnonzero(placeable)
    if len(order) <= most:
        return order
    order = order[np.argsort(-popularity[order], kind="stable")]
    head = most // 4
    return np.sort(order[np.append(np.arange(head), np.linspace(head, len(order) - 1, most - head, dtype=int))])


def project(units: np.ndarray, popularity: np.ndarray, method: str) -> Projection:
    items = sample_items(popularity, np.any(units, axis=1), MOST_POINTS[method])
    if method != "pca":
        # Identical vectors are laid out once, so that they coincide.
        distinct, copies = np.unique(units[items], axis=0, return_inverse=True)
        if len(distinct) >= FEWEST_POINTS:
            points = (_umap if method == "umap" else _tsne)(distinct)
            return Projection(items, points[copies.ravel()].astype(np.float32), method)
    return Projection(items, _pca(units[items]), "pca")


def _pca(vectors: np.ndarray) -> np.ndarray:
    centred = np.pad(vectors - vectors.sum(axis=0) / max(len(vectors), 1), ((0, 0), (0, 1)))
    axes = np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
    return np.asarray(centred @ axes, dtype=np.float32)


def _umap(units: np.ndarray) -> np.ndarray:
    from sklearn.neighbors import NearestNeighbors
    from umap import UMAP

    # At this size exact neighbours take less time than compiling UMAP's approximate search.
    distances, neighbours = NearestNeighbors(n_neighbors=_NEIGHBOURS, algorithm="brute").fit(units).kneighbors(units)
    known = (neighbours.astype(np.int32), distances.astype(np.float32))
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        layout = UMAP(
            n_neighbors=_NEIGHBOURS,
            precomputed_knn=known,
            force_approximation_algorithm=True,
            compatibility_layout=False,
            random_state=0,
        )
        return np.nan_to_num(layout.fit_transform(units))


def _tsne(units: np.ndarray) -> np.ndarray:
    from sklearn.manifold import TSNE

    start = _pca(units)
    layout = TSNE(
        perplexity=min(30, (len(units) - 1) / 3), init=start / start[:, 0].std() * 1e-4, max_iter=600, random_state=0
    )
    return np.asarray(layout.fit_transform(units))


def warm_up_umap() -> None:
    """Fill numba's cache, which takes a minute or two once for each installation."""
    _umap(np.random.default_rng(0).standard_normal((300, 8), dtype=np.float32))
