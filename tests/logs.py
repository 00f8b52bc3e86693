"""Small logs with a known structure."""

import numpy as np
import pandas as pd

TASTES = ["Jazz", "Metal", "Folk", "Opera"]
PER_TASTE = 30


def planted_log(users=240, seed=0):
    """Each user draws from one taste, its first items more often. In time the log is stationary."""
    rng = np.random.default_rng(seed)
    weights = 1 / np.arange(3, PER_TASTE + 3)
    rows = []
    for user in range(users):
        taste = TASTES[user % len(TASTES)]
        items = rng.choice(PER_TASTE, rng.integers(8, 16), replace=False, p=weights / weights.sum())
        rows += [(f"{taste}-fan{user}", f"{taste}-{item}", 1_700_000_000 + rng.integers(10**7)) for item in items]
    return pd.DataFrame(rows, columns=["user", "item", "timestamp"])


def planted_items():
    rows = [(f"{taste}-{n}", f"{taste} record {n}", taste) for taste in TASTES for n in range(PER_TASTE)]
    return pd.DataFrame(rows, columns=["item", "title", "genre"])


def taste_of(id):
    return id.split("-")[0]


def frame(*rows, columns="user item"):
    return pd.DataFrame(rows, columns=columns.split())


def events(dataset):
    """Every stored event, in stored order, with its ids."""
    table = pd.DataFrame(dataset.events)
    return table.assign(user=dataset.users["id"].array[table["user"]], item=dataset.items["id"].array[table["item"]])


def pairs(dataset):
    table = events(dataset)
    return set(zip(table["user"], table["item"], strict=True))


def dropped(dataset):
    return {drop.reason: drop.rows for drop in dataset.info.ledger.drops}
