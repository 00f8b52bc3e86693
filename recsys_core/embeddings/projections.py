"""Vectors as points on a page. UMAP and t-SNE are imported only when called, and only the projector calls them."""

import io
import re
import warnings
from contextlib import redirect_stdout
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from recsys_core.datasets.interactions import unit_rows
from recsys_core.progress import Progress, Update, silent

METHOD_NAMES = {"pca": "PCA", "umap": "UMAP", "tsne": "t-SNE"}
MOST_POINTS = {"pca": 10_000, "umap": 10_000, "tsne": 3_000}
FEWEST_POINTS = 20
"""With fewer distinct vectors there are no neighbourhoods to keep, and every method gives way to PCA."""
_NEIGHBOURS = 15
_TSNE_ITERATIONS = 600
_WIDTH = 64


@dataclass(frozen=True)
class Projection:
    items: np.ndarray
    """Sorted. Items with a zero vector are not placed."""
    points: np.ndarray
    method: str
    """The one that was used."""

    def locate(self, units: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Points for any items. One outside the sample sits among its three nearest inside it; NaN if it has none."""
        points, placed = np.full((len(items), 2), np.nan), units[items].any(axis=1) & bool(len(self.items))
        if placed.any():
            sample, items = units[self.items], items[placed]
            distances = (sample**2).sum(axis=1) - 2 * units[items] @ sample.T
            anchors = np.argpartition(distances, min(2, len(sample) - 1), axis=1)[:, :3]
            inside = np.isin(items, self.items)
            anchors[inside] = np.searchsorted(self.items, items[inside])[:, None]
            points[placed] = np.median(self.points[anchors], axis=1)
        return points


def sample_items(popularity: np.ndarray, placeable: np.ndarray, most: int) -> np.ndarray:
    """The most popular items for a quarter of the sample, and then even steps down the rest of the curve.

    The steps follow from popularity alone, so that the maps of two runs hold the same items.
    """
    if placeable.sum() <= most:
        return np.flatnonzero(placeable)
    order, head = np.argsort(-popularity, kind="stable")[: max(np.count_nonzero(popularity), most)], most // 4
    sample = np.sort(order[np.append(np.arange(head), np.linspace(head, len(order) - 1, most - head, dtype=int))])
    return sample[placeable[sample]]


def project(units: np.ndarray, popularity: np.ndarray, method: str, progress: Progress = silent) -> Projection:
    items = sample_items(popularity, np.any(units, axis=1), MOST_POINTS[method])
    if method != "pca":
        # Identical vectors are laid out once, so that they coincide.
        distinct, copies = np.unique(units[items], axis=0, return_inverse=True)
        if len(distinct) >= FEWEST_POINTS:
            points = _umap(distinct) if method == "umap" else _tsne(distinct, progress)
            return Projection(items, points[copies.ravel()].astype(np.float32), method)
    return Projection(items, _pca(units[items]), "pca")


def vectors_from_rows(rows: sparse.csr_array) -> np.ndarray:
    """Dense vectors that keep the cosines between sparse rows as well as 64 numbers can."""
    if not rows.nnz:
        return np.zeros((rows.shape[0], 1), dtype=np.float32)
    units = unit_rows(sparse.csr_array(rows, dtype=np.float32))
    if units.shape[1] <= _WIDTH:
        return np.asarray(units.toarray())
    from sklearn.utils.extmath import randomized_svd

    return np.asarray(units @ randomized_svd(units, min(_WIDTH, *units.shape), n_iter=4, random_state=0)[2].T)


def aligned(points: np.ndarray, rows: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Turned, mirrored, scaled and moved so that some `rows` of the points come as near to `target` as they can."""
    if len(rows) < 2:
        return points
    centre, centred = points[rows].mean(axis=0), target - target.mean(axis=0)
    left, _, right = np.linalg.svd((points[rows] - centre).T @ centred)
    scale = np.linalg.norm(centred) / (np.linalg.norm(points[rows] - centre) or 1)
    return np.asarray((points - centre) @ left @ right * scale + target.mean(axis=0))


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


class _IterationReader(io.StringIO):
    """Scikit-learn's t-SNE reports its progress only by printing it."""

    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self.progress = progress

    def write(self, text: str) -> int:
        if found := re.search(r"Iteration (\d+)", text):
            self.progress(Update(f"Iteration {found[1]} of {_TSNE_ITERATIONS}", int(found[1]) / _TSNE_ITERATIONS))
        return len(text)


def _tsne(units: np.ndarray, progress: Progress) -> np.ndarray:
    from sklearn.manifold import TSNE

    start = _pca(units)
    layout = TSNE(
        perplexity=min(30, (len(units) - 1) / 3),
        init=start / start[:, 0].std() * 1e-4,
        max_iter=_TSNE_ITERATIONS,
        verbose=2,
        random_state=0,
    )
    with redirect_stdout(_IterationReader(progress)):
        return np.asarray(layout.fit_transform(units))


def warm_up_umap() -> None:
    """Fill numba's cache, which takes a minute or two once for each installation."""
    _umap(np.random.default_rng(0).standard_normal((300, 8), dtype=np.float32))
