"""Tables for looking at one map, one item or one user."""

import numpy as np
import pandas as pd

from recsys_core.datasets.dataset import Dataset
from recsys_core.datasets.describing import describe_items
from recsys_core.datasets.interactions import row_items
from recsys_core.datasets.vocabulary import natural_times
from recsys_core.embeddings.neighbours import nearest
from recsys_core.embeddings.projections import METHOD_NAMES, Projection
from recsys_core.evaluation import protocols
from recsys_core.text import count
from recsys_core.workspace.run import Run

_MAP_CATEGORIES = 9


def map_points(dataset: Dataset, items: np.ndarray, points: np.ndarray) -> pd.DataFrame:
    about = {
        "item": dataset.items["id"].array[items],
        "title": dataset.titles.array[items],
        "users": dataset.test.popularity[items],
    }
    return pd.DataFrame({"index": items, **about, "x": points[:, 0], "y": points[:, 1]}).dropna(subset="x")


def main_categories(dataset: Dataset, other: str) -> np.ndarray:
    """For each item, the rarest of the most common categories that it has, since that says most about it."""
    membership, names = dataset.categories
    common = membership[:, :_MAP_CATEGORIES].tocoo()
    choice = np.full(len(dataset.items), -1)
    np.maximum.at(choice, common.row, common.col)
    return np.array([*names[:_MAP_CATEGORIES], other], dtype=object)[choice]


def neighbours(run: Run, item: int, n: int = 12) -> pd.DataFrame:
    items, values = nearest(run.points(), item, n, run.info.geometry)
    return describe_items(run.dataset, items).assign(nearness=values, index=items)


def marked_points(run: Run, projection: Projection, items: list[int]) -> pd.DataFrame:
    return map_points(run.dataset, np.array(items), projection.locate(run.points(), np.array(items)))


def history(dataset: Dataset, user: int) -> pd.DataFrame:
    """The latest first."""
    known = dataset.test.history
    events = np.arange(len(known.user))[known.events_of(user)][::-1]
    events = events[np.sort(np.unique(known.item[events], return_index=True)[1])]
    table = describe_items(dataset, known.item[events])
    if known.rating is not None:
        table["rating"] = known.rating[events]
    if known.time is not None and dataset.has_times:
        table["time"] = natural_times(known.time[events], known.clock)
    return table


def held_out(dataset: Dataset, user: int) -> pd.DataFrame:
    return describe_items(dataset, row_items(dataset.test.targets, user)).sort_values("users", ascending=False)


def user_list(run: Run, user: int, k: int) -> pd.DataFrame:
    row = slice(user, user + 1)
    items = run.read_lists("items", row)[0, :k]
    places = np.flatnonzero(items >= 0)
    hit = np.isin(items[places], row_items(run.dataset.test.targets, user))
    fallback = places >= run.read_lists("own", row)[0]
    return describe_items(run.dataset, items[places]).assign(rank=places + 1, hit=hit, fallback=fallback)


def example_users(run: Run, k: int = 10) -> np.ndarray:
    """Users in an order fit for browsing: those with a hit and a history of middling length come first."""
    stage = run.dataset.test
    users = stage.evaluated_users
    if not len(users):
        return np.arange(stage.history.n_users)
    lengths = np.log(stage.history.activity[users])
    missed = protocols.overall(stage, run.ranks, "hit_rate", k).values == 0
    return np.asarray(users[np.lexsort((np.abs(lengths - np.median(lengths)), missed))])


def map_note(run: Run, projection: Projection, asked_for: str) -> str:
    placeable = int(run.points().any(axis=1).sum())
    notes = ["The sizes of clusters and of the gaps between them mean nothing."] * (projection.method != "pca")
    if projection.method != asked_for:
        notes.append(f"There are too few distinct vectors for {METHOD_NAMES[asked_for]}, so this is PCA.")
    if len(projection.items) < placeable:
        notes.append(
            f"The map is a sample of {len(projection.items):,} of {placeable:,} items, drawn across all levels of "
            "popularity. A marked item outside it sits among its nearest."
        )
    if unplaced := len(run.dataset.items) - placeable:
        notes.append(f"Not placed, for lack of a vector: {count(unplaced, 'item')}.")
    return " ".join(notes)
