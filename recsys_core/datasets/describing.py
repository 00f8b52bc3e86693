"""The shape of a dataset as small tables. Popularity counts training plus validation, as the test does."""

import numpy as np
import pandas as pd

from recsys_core.datasets.dataset import Dataset
from recsys_core.datasets.recipe import LOG_ROLES, NO_COLUMN
from recsys_core.datasets.vocabulary import DAY, PART_NAMES, SECOND, SPLIT_MEANINGS, natural_times

_POINTS = 600


def _thinned(total: int) -> np.ndarray:
    """Positions that draw a curve well on a linear or a logarithmic axis."""
    spaced = np.concatenate([np.geomspace(1, total, _POINTS), np.linspace(1, total, _POINTS)])
    return np.unique(spaced.round().astype(int)) - 1


def long_tail(dataset: Dataset) -> pd.DataFrame:
    popularity = dataset.test.history.popularity
    ranks = _thinned(len(popularity))
    items = np.argsort(-popularity, kind="stable")[ranks]
    return describe_items(dataset, items).assign(rank=ranks + 1)


def describe_items(dataset: Dataset, items: np.ndarray) -> pd.DataFrame:
    """Ids, titles and popularity for item indices, with categories and pictures where there are any."""
    rows = dataset.items.iloc[items]
    table = {
        "item": rows["id"].array,
        "title": dataset.titles.iloc[items].array,
        "users": dataset.test.popularity[items],
    }
    if "categories" in rows:
        table["categories"] = [", ".join(labels) for labels in rows["categories"]]
    if "picture" in rows:
        table["picture"] = rows["picture"].array
    return pd.DataFrame(table)


def counts_of(dataset: Dataset, kind: str) -> np.ndarray:
    """Before the test: each "item"'s users, each "user"'s items, or "both" in turn."""
    activity = dataset.test.history.activity
    counts = {"item": dataset.test.popularity, "user": np.pad(activity, (0, len(dataset.users) - len(activity)))}
    return np.concatenate(list(counts.values())) if kind == "both" else counts[kind]


def head_share(dataset: Dataset, share_of_items: float) -> float:
    popularity = np.sort(dataset.test.history.popularity)[::-1]
    return float(popularity[: max(1, round(share_of_items * len(popularity)))].sum() / popularity.sum())


def lorenz(dataset: Dataset) -> pd.DataFrame:
    cumulative = np.cumsum(np.sort(dataset.test.history.popularity))
    kept = np.sort(len(cumulative) - 1 - _thinned(len(cumulative)))
    shares = {"items": (kept + 1) / len(cumulative), "interactions": cumulative[kept] / cumulative[-1]}
    return pd.DataFrame({name: np.append(0, values) for name, values in shares.items()})


def activity(dataset: Dataset) -> pd.DataFrame:
    """Users by history length, in bins that double."""
    users = np.bincount(np.log2(dataset.test.history.activity).astype(int))
    labels = [f"{2**power:,}–{2 ** (power + 1) - 1:,}" if power else "1" for power in range(len(users))]
    return pd.DataFrame({"items": labels, "users": users}).iloc[np.flatnonzero(users)[0] :]


def tail_by_category(dataset: Dataset, tail_edge: int, most: int = 20) -> pd.DataFrame:
    popularity = dataset.test.history.popularity
    membership, names = dataset.categories
    membership = membership[: len(popularity), :most]
    items, in_tail = membership.sum(axis=0).astype(int), membership.T @ (popularity < tail_edge)
    table = pd.DataFrame({"category": names[:most], "items": items, "tail_share": in_tail / items.clip(1)})
    return table[table["items"] > 0].sort_values("tail_share")


def volume(dataset: Dataset, most_bars: int = 120) -> tuple[pd.DataFrame, str]:
    """Events of each part over time, and the width of a bar in words."""
    times, clock = dataset.events["time"], dataset.info.clock
    span = int(times.max() - times.min())
    if clock == "date":
        widths = {"minute": DAY // 1440, "hour": DAY // 24, "day": DAY, "week": 7 * DAY, "30 days": 30 * DAY}
        widths |= {"quarter": 91 * DAY, "year": 365 * DAY}
        name = next((name for name, width in widths.items() if span / width <= most_bars), "year")
        width = widths[name]
    else:
        periods = span // (SECOND * most_bars) + 1
        name, width = "period" if periods == 1 else f"{periods:,} periods", periods * SECOND
    first = times.min() // width
    bar = times // width - first
    counts = np.bincount(bar * 3 + dataset.events["part"], minlength=3 * (bar.max() + 1)).reshape(-1, 3)
    table = pd.DataFrame(counts, columns=list(PART_NAMES))
    return table.assign(time=natural_times((first + np.arange(len(table))) * width, clock)), name


def group_shares(dataset: Dataset, group_of_item: np.ndarray, labels: list[str]) -> pd.DataFrame:
    """What each group of items amounts to. Revenue is over the whole log."""

    def totals(groups: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(groups, weights, minlength=len(labels))

    stage = dataset.test
    interactions = totals(group_of_item, stage.popularity)
    table = pd.DataFrame({"bucket": labels, "items": totals(group_of_item)})
    table["item_share"] = (table["items"] / stage.history.n_items).where(interactions > 0)
    table["interaction_share"] = interactions / interactions.sum()
    table["targets"] = totals(group_of_item[stage.targets.indices])
    if dataset.has_prices:
        revenue = totals(group_of_item[dataset.events["item"]], dataset.revenue())
        table["revenue_share"] = revenue / (revenue.sum() or 1)
    return table[table["items"] > 0]


def search(ids: pd.Series, titles: pd.Series, weights: np.ndarray, query: str, most: int = 50) -> np.ndarray:
    """Indices whose id is `query` or whose title holds all its words: the exact id first, then by weight."""
    found = np.ones(len(titles), dtype=bool)
    for word in query.split():
        found &= titles.str.contains(word, case=False, regex=False).to_numpy()
    exact = (ids == query.strip()).to_numpy()
    matches = np.flatnonzero(found | exact)
    return matches[np.lexsort((-weights[matches], ~exact[matches]))][:most]


def column_summary(dataset: Dataset) -> str:
    recipe = dataset.info.recipe
    words = {"value": recipe.value_kind, "event": "event type"}
    columns = {words.get(role) or role: getattr(recipe, role) for role in LOG_ROLES}
    found = [f"{role} = {column}" for role, column in columns.items() if column != NO_COLUMN]
    attributes = [column.split(":")[-1] for table in (dataset.items, dataset.users) for column in table.columns[1:]]
    return ", ".join(found) + (f". Attributes: {', '.join(attributes)}." if attributes else ".")


def split_summary(dataset: Dataset) -> str:
    info = dataset.info
    how = SPLIT_MEANINGS[info.split]
    if info.test_is_given and info.split != "given":
        how = f"The test part is the given file. For validation: {how[0].lower()}{how[1:]}"
    sizes = "Pairs: {:,} training, {:,} validation, {:,} test.".format(*info.part_pairs)
    return " ".join(filter(None, [f"Split: {info.split}.", how, info.split_reason, sizes]))


def ledger_table(dataset: Dataset) -> pd.DataFrame:
    info, ledger = dataset.info, dataset.info.ledger
    rows = [("Read", ledger.rows, ledger.users, ledger.items)]
    rows += [(drop.reason, -drop.rows, -drop.users, -drop.items) for drop in ledger.drops]
    rows += [("Kept", ledger.kept, info.users, info.items)]
    if repeats := info.events - info.interactions:
        rows += [
            ("Repeats of a pair, kept as events", -repeats, 0, 0),
            ("Distinct pairs", info.interactions, info.users, info.items),
        ]
    return pd.DataFrame(rows, columns=["step", "rows", "users", "items"])
