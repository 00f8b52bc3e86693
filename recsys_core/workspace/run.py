"""A stored run, and all that can be read from it."""

from collections.abc import Callable, Hashable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd
from safetensors import safe_open
from scipy import sparse

from recsys_core.datasets.dataset import Dataset
from recsys_core.datasets.describing import describe_items
from recsys_core.embeddings.neighbours import unit_rows
from recsys_core.embeddings.projections import Projection, project
from recsys_core.errors import TailscopeError
from recsys_core.evaluation.buckets import Buckets
from recsys_core.evaluation.metrics import check_k
from recsys_core.progress import Progress, silent
from recsys_core.workspace import run_files
from recsys_core.workspace.dataset_files import read_dataset
from recsys_core.workspace.run_files import RunInfo
from recsys_core.workspace.storage import opening, read_arrays, read_record, write_arrays

if TYPE_CHECKING:
    from recsys_core.models.base import Model
    from recsys_core.workspace.explaining import Explanation

Value = TypeVar("Value")
BASELINES = ("popularity", "trending", "buy-again")


class Run:
    """Reading results needs no model code, so models, and numba with them, are imported only where they are used."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.info = read_record(folder / run_files.INFO_FILE, RunInfo)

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
            and not info.seed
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

    def read_lists(self, name: str, rows: slice = slice(None)) -> np.ndarray:
        """The `items`, `scores` or `own` of some users' lists, without reading the others."""
        path = self.folder / run_files.LISTS_FILE
        with opening(path), safe_open(path, framework="np") as file:
            return np.asarray(file.get_slice(name)[rows])

    def evaluated_lists(self, k: int) -> np.ndarray:
        users = self.dataset.test.evaluated_users
        return self.remember(("lists", k), lambda: self.read_lists("items")[users, :k], large=True)

    def recommend(self, k: int = 20, user: object = None) -> pd.DataFrame:
        """`user`, `item`, `rank`, `score` and `fallback`, for one user or for all who have a history."""
        check_k(k)
        dataset, first = self.dataset, 0 if user is None else self.user_index(user)
        rows = slice(None) if user is None else slice(first, first + 1)
        items = self.read_lists("items", rows)[:, :k]
        row, place = np.nonzero(items >= 0)
        return pd.DataFrame({
            "user": dataset.users["id"].array[first + row],
            "item": dataset.items["id"].array[items[row, place]],
            "rank": place + 1,
            "score": self.read_lists("scores", rows)[row, place],
            "fallback": place >= self.read_lists("own", rows)[row],
        })  # fmt: skip

    def user_index(self, user: object) -> int:
        index = self.dataset.index("user", user)
        if index >= self.dataset.test.history.n_users:
            raise TailscopeError(
                f"The user {user} occurs only in the test part. With no history, they get the most popular items."
            )
        return index

    def evaluate(self, k: int = 20) -> dict[str, Any]:
        """Overall and per-bucket results, as `tailscope evaluate --json` prints them."""
        from recsys_core.workspace.summary import summarise

        return summarise(self, k)

    def explain(self, user: object, item: object) -> "Explanation":
        from recsys_core.workspace.explaining import explain

        return explain(self, self.user_index(user), self.dataset.index("item", item))

    def search(self, query: str, k: int = 20) -> pd.DataFrame:
        """The items that best match typed words, for a model that reads them."""
        from recsys_core.ranking.scorers import FunctionScorer
        from recsys_core.ranking.top_k import Ranker

        check_k(k)
        if not (self.info.takes_queries and self.can_score):
            raise TailscopeError(f"{self.label} cannot read a query. A tfidf run can.")
        model: Any = self.model()
        candidates = self.dataset.test.candidates
        ranker = Ranker(sparse.csr_array((1, len(candidates))), np.where(candidates, 0, -1))
        found = ranker.lists(FunctionScorer(lambda _: model.score_query(query)), np.zeros(1), k)
        places = slice(found.own[0])
        return describe_items(self.dataset, found.items[0, places]).assign(score=found.scores[0, places])

    @property
    def can_score(self) -> bool:
        return self.info.origin == "built-in"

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
        path = self.folder / run_files.within_file(buckets)
        if not path.exists():
            from recsys_core.evaluation.scoring import ranks_within_buckets
            from recsys_core.workspace.fitting import scorer_for_test

            scorer = scorer_for_test(self.dataset, self.model())
            write_arrays(path, {"ranks": ranks_within_buckets(self.dataset.test, scorer, buckets, progress)})
        return self.remember(path.name, lambda: read_arrays(path)["ranks"])

    def unit_item_vectors(self) -> np.ndarray:
        """A row for every item of the dataset, zero for those that the run has no vector for."""
        if not self.info.has_vectors:
            raise TailscopeError(f"{self.label} has no item vectors.")

        def read() -> np.ndarray:
            path = self.folder / run_files.TEST_FILE
            with opening(path), safe_open(path, framework="np") as file:
                units = unit_rows(file.get_tensor("item_vectors"))
            return np.pad(units, ((0, len(self.dataset.items) - len(units)), (0, 0)))

        return self.remember("units", read, large=True)

    def has_map(self, method: str) -> bool:
        return method == "pca" or (self.folder / run_files.map_file(method)).exists()

    def map(self, method: str = "pca") -> Projection:
        """PCA takes a moment. The first call for "umap" or "tsne" takes seconds, and is stored."""

        def compute() -> Projection:
            return project(self.unit_item_vectors(), self.dataset.test.popularity, method)

        if method == "pca":
            return self.remember(method, compute)
        path = self.folder / run_files.map_file(method)
        if not path.exists():
            made = compute()
            write_arrays(path, {"items": made.items, made.method: made.points})
        arrays = read_arrays(path)
        items = arrays.pop("items")
        used, points = arrays.popitem()
        return Projection(items, points, used)


@lru_cache(maxsize=160)
def _slot(folder: Path, key: Hashable) -> list[Any]:
    return []


@lru_cache(maxsize=16)
def _large_slot(folder: Path, key: Hashable) -> list[Any]:
    return []


def runs_in(dataset_folder: Path) -> tuple[list[Run], dict[str, str]]:
    """A dataset's runs, oldest first, and by id the reason why any other cannot be opened."""
    runs, problems = [], {}
    for folder in dataset_folder.glob("runs/*"):
        try:
            runs.append(Run(folder))
        except TailscopeError as error:
            problems[folder.name] = str(error)
    return sorted(runs, key=lambda run: run.info.created), problems
