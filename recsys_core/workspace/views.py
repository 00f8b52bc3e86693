"""Tables for looking at one item or one user."""

import numpy as np
import pandas as pd

from recsys_core.datasets.dataset import Dataset, holds
from recsys_core.datasets.describing import describe_items
from recsys_core.datasets.interactions import row_items
from recsys_core.datasets.vocabulary import natural_times
from recsys_core.evaluation import protocols
from recsys_core.workspace.run import Run

STARTS = ("A typical user", "Best served", "Worst served", "Tail lover", "Runs differ most")


def history(dataset: Dataset, user: int, with_validation: bool = True) -> pd.DataFrame:
    """The latest first."""
    known = (dataset.test if with_validation else dataset.validation).history
    events = np.arange(*known.sequence_starts[user : user + 2] if user < known.n_users else (0,))[::-1]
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


def middling_users(dataset: Dataset) -> np.ndarray:
    """Some users of the training part, those with the most typical number of items first."""
    lengths = np.log(dataset.validation.history.activity[:10_000])
    return np.argsort(np.abs(lengths - np.median(lengths)), kind="stable")


def example_users(runs: list[Run], start: str, k: int, tail_edge: int) -> np.ndarray:
    """Users in an order fit for browsing, by one of the `STARTS`. Among equals, a middling history comes first."""
    stage = runs[0].dataset.test
    users = stage.evaluated_users
    if not len(users):
        return np.arange(stage.history.n_users)
    activity = stage.history.activity[users]
    accuracy = [protocols.overall(stage, run.ranks, "ndcg", k).values for run in runs[:2]]
    orders = (
        lambda: accuracy[0] == 0,
        lambda: -accuracy[0],
        # Missing ten items is worse than missing one.
        lambda: accuracy[0] - 1e-6 * np.diff(stage.targets.indptr)[users],
        lambda: (
            -(stage.history.matrix @ (stage.history.popularity < tail_edge).astype(np.float32))[users] / (activity + 5)
        ),
        lambda: -np.abs(accuracy[0] - accuracy[-1]),
    )
    return np.asarray(
        users[np.lexsort((np.abs(np.log(activity / np.median(activity))), orders[STARTS.index(start)]()))]
    )


def receivers(run: Run, item: int, k: int) -> pd.DataFrame:
    """The users whose top `k` holds the item, with its `rank`. Those for whom it was a `hit` come first."""
    users, places = np.nonzero(run.remember(("all lists", k), lambda: run.read_lists("items", k=k), large=True) == item)
    hits = holds(run.dataset.test.targets, users, np.full(len(users), item))
    table = pd.DataFrame({"user": run.dataset.users["id"].array[users], "rank": places + 1, "hit": hits})
    return table.sort_values(["hit", "rank"], ascending=[False, True], kind="stable")


def movements(changed: pd.DataFrame, k: int) -> pd.Series:
    """In words, for the rows of `Run.what_if`."""

    def moved(now: float, was: float) -> str:
        if not now <= k:
            return f"left, from {was:.0f}"
        if not was <= k:
            return "new" if np.isnan(was) else f"new, from {was:,.0f}"
        return "" if now == was else f"{'▲' if now < was else '▼'} {abs(now - was):.0f}"

    ranks = changed[["rank", "was"]].astype(float).to_numpy()
    return pd.Series([moved(now, was) for now, was in ranks], changed.index, dtype="str")
