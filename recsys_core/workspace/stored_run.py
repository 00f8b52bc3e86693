"""A run's folder: its lists, model, vectors and maps."""

import os
from collections.abc import Callable, Hashable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd
from safetensors import SafetensorError, safe_open

from recsys_core.datasets.dataset import Dataset
from recsys_core.datasets.describing import counts_of
from recsys_core.embeddings.neighbours import blended_halves, nearest, place
from recsys_core.embeddings.projections import Projection, project, vectors_from_rows
from recsys_core.errors import TailscopeError
from recsys_core.evaluation.buckets import TAIL_EDGE, Buckets
from recsys_core.evaluation.exposure import EXPOSURE_NAMES, Exposure, exposure_counts, exposure_metrics
from recsys_core.evaluation.intervals import Estimate
from recsys_core.evaluation.metrics import check_k
from recsys_core.progress import Progress, silent
from recsys_core.workspace import run_files
from recsys_core.workspace.dataset_files import read_dataset
from recsys_core.workspace.run_files import RunInfo
from recsys_core.workspace.storage import opening, read_arrays, read_record, write_arrays

if TYPE_CHECKING:
    from recsys_core.models.base import Model
    from recsys_core.ranking.top_k import Scorer

Value = TypeVar("Value")
BASELINES = ("popularity", "trending", "buy-again")


class StoredRun:
    """Reading results needs no model code, so models, and numba with them, are imported only where they are used."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        path = folder / run_files.INFO_FILE
        with opening(folder), os.scandir(folder) as entries:
            files = frozenset((entry.name, entry.stat().st_mtime_ns) for entry in entries if entry.name[0] != ".")
            self.info = _read_info(folder, path.stat().st_ino, files).model_copy()

    def __repr__(self) -> str:
        return f"<Run {self.id}: {self.label} on {self.info.dataset}>"

    @property
    def id(self) -> str:
        return self.info.id

    @property
    def label(self) -> str:
        return self.info.label

    @property
    def refit(self) -> bool:
        return bool(self.info.settings.get("refit", True))

    @property
    def is_baseline(self) -> bool:
        info = self.info
        return (
            info.origin == "built-in"
            and info.model in BASELINES
            and not (info.seed or info.parent)
            and not info.changed.keys() - {"refit"}
        )

    @cached_property
    def dataset(self) -> Dataset:
        return read_dataset(self.folder.parent.parent)

    def remember(self, key: Hashable, compute: Callable[[], Value], large: bool = False) -> Value:
        """A run never changes, so whatever follows from it can be kept, across reruns and visitors."""
        slot = (_large_slot if large else _slot)(self.folder, key)
        if not slot:
            slot.append(compute())
        return slot[0]

    @property
    def ranks(self) -> np.ndarray:
        """For each test target, its rank in its user's list, or 0."""
        return self.remember("ranks", lambda: read_arrays(self.folder / run_files.RANKS_FILE)["ranks"])

    def read_lists(self, name: str, rows: slice | np.ndarray = slice(None), k: int | None = None) -> np.ndarray:
        """The `items`, `scores` or `own` of some users' lists, without reading the others, or the places past `k`."""
        path = self.folder / run_files.LISTS_FILE
        with opening(path), safe_open(path, framework="np") as file:
            table, places = file.get_slice(name), [slice(k)] if k else []
            if isinstance(rows, slice):
                return np.asarray(table[rows, *places])
            # Reading one row costs as much as copying fifty.
            if not 0 < 50 * len(rows) < table.get_shape()[0]:
                return np.asarray(table[:, *places]).take(rows, axis=0)
            return np.concatenate([table[row : row + 1, *places] for row in rows.tolist()])

    def evaluated_lists(self, k: int) -> np.ndarray:
        users = self.dataset.test.evaluated_users
        return self.remember(("lists", k), lambda: self.read_lists("items", users, k), large=True)

    def exposure(self, k: int = 20, tail_edge: int = TAIL_EDGE) -> Exposure:
        if (k, tail_edge) == (20, TAIL_EDGE) and (self.folder / run_files.EXPOSURE_FILE).exists():
            arrays = self.store_exposure()
        else:
            arrays = self.remember(("exposure", k, tail_edge), lambda: self._exposure_arrays(k, tail_edge))
        return Exposure(arrays["places"], {name: Estimate(*arrays[name].tolist()) for name in EXPOSURE_NAMES})

    def store_exposure(self) -> dict[str, np.ndarray]:
        """That of the default view, which would otherwise wait for every list to be read from disk."""
        return self.derived(run_files.EXPOSURE_FILE, lambda: self._exposure_arrays(20, TAIL_EDGE))

    def _exposure_arrays(self, k: int, tail_edge: int) -> dict[str, np.ndarray]:
        lists = self.evaluated_lists(k)
        places = exposure_counts(lists, len(self.dataset.items))
        metrics = exposure_metrics(self.dataset, lists, places, tail_edge)
        return {"places": places} | {name: np.array(estimate) for name, estimate in metrics.items()}

    def recommend(self, k: int = 20, user: object = None) -> pd.DataFrame:
        """`user`, `item`, `rank`, `score` and `fallback`, for one user or for all who have a history."""
        check_k(k)
        dataset, first = self.dataset, 0 if user is None else self.dataset.user_with_history(user)
        rows = slice(None) if user is None else slice(first, first + 1)
        items = self.read_lists("items", rows, k)
        row, place = np.nonzero(items >= 0)
        return pd.DataFrame({
            "user": dataset.users["id"].array[first + row],
            "item": dataset.items["id"].array[items[row, place]],
            "rank": place + 1,
            "score": self.read_lists("scores", rows, k)[row, place],
            "fallback": place >= self.read_lists("own", rows)[row],
        })  # fmt: skip

    @property
    def can_score(self) -> bool:
        return self.info.origin == "built-in" and not self.info.diversity

    def model(self) -> "Model":
        if not self.can_score:
            raise TailscopeError(f"{self.label} holds lists, but no model that can score again.")
        return self.remember("model", self._restore, large=True)

    def _restore(self) -> "Model":
        from recsys_core.registry import model_class

        stage = self.dataset.test if self.refit else self.dataset.validation
        path = self.folder / run_files.TEST_FILE
        with opening(path):
            return model_class(self.info.model)(**self.info.settings).restore(stage.history, read_arrays(path))

    def has_within_ranks(self, buckets: Buckets) -> bool:
        return (self.folder / run_files.within_file(buckets)).exists()

    def within_ranks(self, buckets: Buckets, progress: Progress = silent) -> np.ndarray:
        """Each target's rank in its own bucket. The first call scores the whole catalogue again."""

        def compute() -> dict[str, np.ndarray]:
            from recsys_core.evaluation.scoring import ranks_within_buckets

            return {"ranks": ranks_within_buckets(self.dataset.test, self.scorer(), buckets, progress)}

        return self.derived(run_files.within_file(buckets), compute)["ranks"]

    def scorer(self) -> "Scorer":
        from recsys_core.workspace.fitting import scorer_for_test

        return scorer_for_test(self.dataset, self.model(), self.info.penalty)

    def derived(self, name: str, compute: Callable[[], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        """Arrays that are worked out once, and kept in a file beside the run's own."""
        path = self.folder / name
        if not path.exists():
            write_arrays(path, compute())
        return self.remember(name, lambda: read_arrays(path))

    def stored_vectors(self) -> dict[str, int]:
        """The width of its learnt "item" and "user" vectors, where it has them."""

        def read() -> dict[str, int]:
            path = self.folder / run_files.TEST_FILE
            with opening(path), safe_open(path, framework="np") as file:
                names = file.keys()
                return {
                    kind: file.get_slice(f"{kind}_vectors").get_shape()[1]
                    for kind in ("item", "user")
                    if f"{kind}_vectors" in names
                }

        return self.remember("widths", read)

    def vectors(self, kind: str = "item") -> np.ndarray:
        """For each "item" or "user" that the run knows. Item-item weights give item vectors too, on the first call."""
        if kind in self.stored_vectors():
            path = self.folder / run_files.TEST_FILE
            with opening(path), safe_open(path, framework="np") as file:
                return np.asarray(file.get_tensor(f"{kind}_vectors"))

        def from_weights() -> dict[str, np.ndarray]:
            if (rows := self.model().item_rows() if self.can_score else None) is None:
                raise TailscopeError(f"{self.label} has no item vectors.")
            return {"items": vectors_from_rows(rows)}

        if kind != "item":
            raise TailscopeError(f"{self.label} has no {kind} vectors.")
        return self.derived(run_files.VECTORS_FILE, from_weights)["items"]

    def placed(self, vectors: np.ndarray) -> np.ndarray:
        if self.info.model == "protocf" and self.info.origin == "built-in":
            vectors = blended_halves(vectors, self.info.settings["blend"])
        return place(vectors, self.info.geometry)

    def points(self, kind: str = "item") -> np.ndarray:
        """The vector of every "item", "user" or "both" in turn, placed for its geometry; zero where it has none."""

        def read() -> np.ndarray:
            if kind == "both":
                return np.concatenate([self.points("item"), self.points("user")])
            points = self.placed(self.vectors(kind))
            total = len(self.dataset.items if kind == "item" else self.dataset.users)
            return np.pad(points, ((0, total - len(points)), (0, 0)))

        return self.remember(("points", kind), read, large=True)

    def neighbours(self, id: object, kind: str = "item", n: int = 10) -> pd.DataFrame:
        """The items nearest to an item, or the users nearest to a user, with their `cosine` or `distance`."""
        found, values = nearest(self.points(kind), self.dataset.index(kind, id), n, self.info.geometry)
        ids = (self.dataset.items if kind == "item" else self.dataset.users)["id"]
        return pd.DataFrame({kind: ids.array[found], self.info.geometry: values})

    def has_map(self, method: str, kind: str = "item") -> bool:
        return method == "pca" or (self.folder / run_files.map_file(method, kind)).exists()

    def map(self, method: str = "pca", kind: str = "item", progress: Progress = silent) -> Projection:
        """PCA takes a moment. The first call for "umap" or "tsne" takes seconds, and is stored."""

        def compute() -> dict[str, np.ndarray]:
            made = project(self.points(kind), counts_of(self.dataset, kind), method, progress)
            return {"items": made.items, made.method: made.points}

        stored = run_files.map_file(method, kind)
        arrays = self.remember((method, kind), compute) if method == "pca" else self.derived(stored, compute)
        used = next(name for name in arrays if name != "items")
        return Projection(arrays["items"], arrays[used], used)


@lru_cache(maxsize=1024)
def _read_info(folder: Path, version: int, files: frozenset[tuple[str, int]]) -> RunInfo:
    """Every redraw lists all runs, and their learning curves are slow to parse.

    A file that was cut short is found here, before it can spoil a page for the other runs. One that can be worked out
    again is dropped.
    """
    info = read_record(folder / run_files.INFO_FILE, RunInfo)
    for name in {*run_files.ESSENTIAL, *(name for name, _ in files if name.endswith(".safetensors"))}:
        with opening(folder / name):
            try:
                safe_open(folder / name, framework="np")
            except SafetensorError:
                if name in (*run_files.ESSENTIAL, run_files.VALIDATION_FILE):
                    raise
                (folder / name).unlink(missing_ok=True)
    return info


@lru_cache(maxsize=400)
def _slot(folder: Path, key: Hashable) -> list[Any]:
    return []


@lru_cache(maxsize=16)
def _large_slot(folder: Path, key: Hashable) -> list[Any]:
    return []
