"""A run's map as tables: its points, their colours, a chosen region, and how far it can be trusted."""

import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain

import numpy as np
import pandas as pd

from recsys_core.datasets.dataset import Dataset
from recsys_core.datasets.describing import counts_of, describe_items
from recsys_core.embeddings import clusters, trust
from recsys_core.embeddings.neighbours import nearest
from recsys_core.embeddings.projections import METHOD_NAMES, aligned
from recsys_core.evaluation.intervals import mean_interval, share_interval
from recsys_core.evaluation.metrics import is_hit, per_owner
from recsys_core.models.base import Model
from recsys_core.models.ncf import NcfModel
from recsys_core.models.terms import CONTENT, item_terms
from recsys_core.registry import MODELS
from recsys_core.text import count, listed, percent, shorten
from recsys_core.workspace import run_files
from recsys_core.workspace.run import Run

OTHER, USERS, K = "Other", "Users", 20
_MAP_CATEGORIES = 9


def kinds_of(run: Run) -> list[str]:
    """What a run can map: "item", "user", and "both" if the two share a space."""
    model, widths = MODELS.get(run.info.model) if run.can_score else None, run.stored_vectors()
    if not widths:
        return ["item"] if model and model.item_rows is not Model.item_rows else []
    shared = len(widths) == 2 and len(set(widths.values())) == 1 and not (model and issubclass(model, NcfModel))
    return [*widths, *["both"] * shared]


def needs_vectors(run: Run) -> bool:
    return not run.stored_vectors() and not (run.folder / run_files.VECTORS_FILE).exists()


def describe_rows(dataset: Dataset, kind: str, rows: np.ndarray) -> pd.DataFrame:
    """`index`, `id`, `title`, `count` and `is_user`, for rows of `Run.points(kind)`."""
    first_user = {"item": np.inf, "user": 0, "both": len(dataset.items)}[kind]
    table = pd.DataFrame(
        {"index": rows, "id": "", "title": "", "count": counts_of(dataset, kind)[rows], "is_user": rows >= first_user}
    )
    items, users = rows[~table["is_user"]], (rows[table["is_user"]] - first_user).astype(int)
    table.loc[~table["is_user"], "id"], table.loc[~table["is_user"], "title"] = (
        dataset.items["id"].array[items],
        dataset.titles.array[items],
    )
    table.loc[table["is_user"], "id"] = dataset.users["id"].array[users]
    table.loc[table["is_user"], "title"] = "User " + table.loc[table["is_user"], "id"]
    return table


@lru_cache(maxsize=2)
def _terms(dataset: Dataset) -> tuple[list[set[str]], Counter[str]]:
    """Each item's labels, or its words where there are none; and how many items have each."""
    found = item_terms(dataset.items, ("categories", "tags"))
    terms = [
        {term.removeprefix("#") for term in own}
        for own in (found if any(found) else item_terms(dataset.items, CONTENT))
    ]
    return terms, Counter(chain.from_iterable(terms))


def distinctive_terms(dataset: Dataset, items: np.ndarray, most: int = 2) -> list[str]:
    terms, everywhere = _terms(dataset)
    return clusters.distinctive([terms[item] for item in items], everywhere, len(terms), most)


class Map:
    def __init__(self, run: Run, kind: str, method: str, like: "Map | None" = None) -> None:
        """A map `like` another is turned to lie as that one does."""
        self.run, self.kind, self.asked_for, self.dataset = run, kind, method, run.dataset
        self.projection = run.map(method, kind)
        if like:
            _, own, theirs = np.intersect1d(self.projection.items, like.projection.items, return_indices=True)
            self.projection = replace(
                self.projection, points=aligned(self.projection.points, own, like.projection.points[theirs])
            )

    def points(self, colour: str) -> pd.DataFrame:
        """With `x` and `y`; a `group` under "Category" and "Cluster", and a `recall` under "Recall"."""
        rows, table = self.projection.items, self._described().copy()
        table[["x", "y"]] = self.projection.points
        if colour == "Category":
            table["group"] = np.append(_main_categories(self.dataset), USERS)[np.where(table["is_user"], -1, rows)]
        elif colour == "Cluster":
            table["group"] = self.run.remember(("clusters", self.kind, len(rows)), self._clusters)
        elif colour == "Recall":
            table["recall"] = recalls(self.run, self.kind)[rows]
        return table

    def _described(self) -> pd.DataFrame:
        rows = self.projection.items
        return self.run.remember(
            ("described", self.kind, len(rows)), lambda: describe_rows(self.dataset, self.kind, rows), large=True
        )

    def _clusters(self) -> np.ndarray:
        table, rows = self._described(), self.projection.items
        if not len(rows):
            return np.zeros(0, dtype=object)
        labels = clusters.cluster(self.run.points(self.kind)[rows])
        names: dict[int, str] = {}
        for label, members in table.groupby(labels):
            items = members["index"][~members["is_user"]].to_numpy()
            if self.kind == "user":
                history = self.dataset.test.history
                liking = history.matrix[members["index"][members["index"] < history.n_users].to_numpy()].sum(axis=0)
                lift = (liking + 1e-9) / len(members) * history.n_users / history.popularity
                items = np.argsort(-liking * np.log(lift))[: min(100, (lift > 1.5).sum())]
            best = self.dataset.titles.iloc[items[np.argsort(-self.dataset.test.popularity[items], kind="stable")[:1]]]
            name = ", ".join(distinctive_terms(self.dataset, items)) or "".join(
                f"around {shorten(title, 22)}" for title in best
            )
            names[label] = f"{len(names) + 1}. {name or 'users'}"
        return pd.Series(labels).map(names).to_numpy()

    def marked(self, rows: Sequence[int] | np.ndarray) -> pd.DataFrame:
        """Any rows, in or outside the sample. Those with no vector are left out."""
        rows = np.asarray(rows, dtype=int)
        points = self.projection.locate(self.run.points(self.kind), rows)
        return describe_rows(self.dataset, self.kind, rows).assign(x=points[:, 0], y=points[:, 1]).dropna(subset="x")

    def neighbours(self, row: int, n: int = 12) -> pd.DataFrame:
        rows, values = self.run.remember(
            ("nearest", self.kind, row, n), lambda: nearest(self.run.points(self.kind), row, n, self.run.info.geometry)
        )
        return describe_rows(self.dataset, self.kind, rows).assign(nearness=values)

    def note(self) -> str:
        points, method = self.run.points(self.kind), self.projection.method
        placeable, noun = int(points.any(axis=1).sum()), {"both": "point"}.get(self.kind, self.kind)
        notes = ["The sizes of clusters and of the gaps between them mean nothing."] * (method != "pca")
        if not self.run.stored_vectors():
            notes.append(f"{self.run.label} has no vectors of its own; these come from its weights.")
        if method != self.asked_for:
            notes.append(f"There are too few distinct vectors for {METHOD_NAMES[self.asked_for]}, so this is PCA.")
        if len(self.projection.items) < placeable:
            notes.append(
                f"The map is a sample of {len(self.projection.items):,} of {count(placeable, noun)}, drawn "
                "across all levels of "
                "popularity. Whatever you search for is added, among its nearest."
            )
        if unplaced := len(points) - placeable:
            notes.append(f"Not placed, for lack of a vector: {count(unplaced, noun)}.")
        return " ".join(notes)

    def trust_sentence(self) -> str:
        projection, vectors = self.projection, self.run.points(self.kind)[self.projection.items]
        value, kept = self.run.remember(
            ("trust", self.kind, projection.method), lambda: trust.trustworthiness(vectors, projection.points)
        )
        if np.isnan(value):
            return ""
        return (
            f"The {METHOD_NAMES[projection.method]} map of {self.run.label} has a trustworthiness of "
            f"{value:.2f}, where 1 is perfect and "
            f"0.5 is chance. Of a point's {trust.NEIGHBOURS} nearest on it, {percent(kept)} are also "
            "nearest in the full space."
        )

    def parquet(self) -> bytes:
        """Every vector, with its coordinates if it is in the map's sample."""
        kinds = ("item", "user") if self.kind == "both" else (self.kind,)
        rows = np.flatnonzero(self.run.points(self.kind).any(axis=1))
        vectors = np.concatenate(
            [
                np.pad(own := self.run.vectors(kind), ((0, len(self.run.points(kind)) - len(own)), (0, 0)))
                for kind in kinds
            ]
        )
        table = describe_rows(self.dataset, self.kind, rows).set_index("index").assign(vector=list(vectors[rows]))
        table.join(pd.DataFrame(self.projection.points, self.projection.items, ["x", "y"])).to_parquet(
            file := io.BytesIO(), index=False
        )
        return file.getvalue()


def _main_categories(dataset: Dataset) -> np.ndarray:
    """For each item, the rarest of the most common categories that it has, since that says most about it."""
    membership, names = dataset.categories
    common = membership[:, :_MAP_CATEGORIES].tocoo()
    choice = np.full(len(dataset.items), -1)
    np.maximum.at(choice, common.row, common.col)
    return np.array([*names[:_MAP_CATEGORIES], OTHER], dtype=object)[choice]


def recalls(run: Run, kind: str) -> np.ndarray:
    """Recall at 20 of each row of `Run.points(kind)`: NaN for one with nothing held out."""
    if kind == "both":
        return np.concatenate([recalls(run, "item"), recalls(run, "user")])
    stage = run.dataset.test
    values = per_owner("recall", stage.targets.indices if kind == "item" else stage.target_users, run.ranks, K)
    return np.pad(values, (0, len(counts_of(run.dataset, kind)) - len(values)), constant_values=np.nan)


def region(runs: list[Run], kind: str, rows: np.ndarray) -> tuple[str, pd.DataFrame, pd.DataFrame]:
    """What a lasso caught: a sentence, its members with the most popular first, and each run's recall there."""
    dataset, stage = runs[0].dataset, runs[0].dataset.test
    members = describe_rows(dataset, kind, rows).sort_values("count", ascending=False, kind="stable")
    items, users = members[~members["is_user"]], members[members["is_user"]]
    parts = []
    if len(items):
        terms = distinctive_terms(dataset, items["index"].to_numpy(), 4)
        typical = (
            f"The median item has {count(round(items['count'].median()), 'user')}, against "
            f"{np.median(stage.history.popularity):,.0f} in the catalogue."
        )
        parts += [typical, f"Far more common here: {listed(terms)}." * bool(terms)]
    held = [count(len(part), noun) for part, noun in ((items, "item"), (users, "user")) if len(part)]
    user_rows = users["index"] - len(dataset.items) * (kind == "both")
    inside = np.isin(stage.targets.indices, items["index"]) if len(items) else np.isin(stage.target_users, user_rows)
    results = [
        (run.label, *share_interval(hits := is_hit(run.ranks[inside], K) * 1.0), int(hits.sum()), len(hits))
        for run in runs
    ]
    table = pd.DataFrame(results, columns=["run", "value", "low", "high", "hits", "targets"])
    return " ".join([f"This region holds {listed(held)} of the map.", *parts]), members, table


def agreement(run: Run) -> pd.DataFrame:
    """By popularity bucket, the share of an item's neighbours that have a category in common with it, and by chance."""

    def compute() -> pd.DataFrame:
        dataset, buckets = run.dataset, run_files.default_buckets(run.dataset)
        categories = dataset.categories[0]
        usable = np.flatnonzero(run.points().any(axis=1) & (np.diff(categories.indptr) > 0))
        bucket_of, rows = buckets.of(dataset.test.popularity[usable]), []
        for bucket, label in enumerate(buckets.labels[:-1] if len(usable) > 1 else ()):
            agreeing, chance = trust.category_agreement(
                run.points()[usable], categories[usable], np.flatnonzero(bucket_of == bucket)
            )
            rows.append((run.label, label, *mean_interval(agreeing), mean_interval(chance).value))
        return pd.DataFrame(rows, columns=["run", "bucket", "value", "low", "high", "chance"])

    return run.remember("agreement", compute).assign(run=run.label)


def item_neighbours(run: Run, item: int, n: int = 10) -> pd.DataFrame:
    items, values = nearest(run.points(), item, n, run.info.geometry)
    return describe_items(run.dataset, items).assign(nearness=values)
