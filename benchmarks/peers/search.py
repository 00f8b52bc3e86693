"""Runs in a peer's environment, in a folder with train.csv and validation.csv. It writes lists.csv."""

import sys
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.peers.adapters import ADAPTERS

K = 20


def top_items(scores: np.ndarray, known: sparse.csr_matrix) -> np.ndarray:
    return np.argsort(np.where(known.toarray() > 0, np.inf, -scores), axis=1)[:, :K]


def ndcg(lists: np.ndarray, targets: sparse.csr_matrix) -> float:
    gains, sizes = 1 / np.log2(np.arange(2, K + 2)), np.diff(targets.indptr)
    achieved = np.take_along_axis(targets.toarray(), lists, axis=1) @ gains
    return float((achieved / gains.cumsum()[sizes.clip(1, K) - 1])[sizes > 0].mean())


def main(peer: str, model: str) -> None:
    parts = [pd.read_csv(f"{part}.csv", dtype=str) for part in ("train", "validation")]
    users, items = (pd.Index(pd.concat(parts)[column].unique()) for column in ("user", "item"))
    train, validation = (
        sparse.csr_matrix(
            (np.ones(len(part), dtype=np.float32), (users.get_indexer(part["user"]), items.get_indexer(part["item"]))),
            (len(users), len(items)),
        )
        for part in parts
    )
    fit, grid = ADAPTERS[peer, model]
    trials: list[tuple[float, dict[str, Any]]] = []
    for values in product(*grid.values()):
        for scores, settings in fit(train, dict(zip(grid, values, strict=True))):
            trials.append((ndcg(top_items(scores, train), validation), settings))
    value, best = max(trials, key=lambda trial: trial[0])
    print(f"{peer} {model}: {value:.4f} on validation with {best}")
    *_, (scores, _) = fit(train + validation, best)
    lists, ranks = top_items(scores, train + validation), np.tile(np.arange(1, K + 1), len(users))
    pd.DataFrame({"user": users.repeat(K), "item": items[lists.ravel()], "rank": ranks}).to_csv(
        "lists.csv", index=False
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
