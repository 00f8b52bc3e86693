"""Exact search for the best items against FAISS's approximate indexes, one query at a time."""

import time
from importlib.util import find_spec
from typing import Any

import numpy as np

from recsys_core.errors import TailscopeError

K = 20
_PROBES = (1, 2, 4, 8, 16, 32)
_CELL_TRAINING = 39
"""Points for each cell, below which FAISS complains."""


def has_faiss() -> bool:
    return find_spec("faiss") is not None


def _timed(index: Any, queries: np.ndarray, k: int) -> tuple[list[np.ndarray], float]:
    """The median time, in milliseconds."""
    found, times = [], []
    for query in queries:
        started = time.perf_counter()
        found.append(index.search(query[None], k)[1][0])
        times.append(time.perf_counter() - started)
    return found, 1e3 * float(np.median(times))


def compare_indexes(queries: np.ndarray, items: np.ndarray) -> list[tuple[str, int, float, float, int]]:
    """Rows of an index, the cells that it probes, its share of the exact top 20, its milliseconds and its bytes."""
    if not has_faiss():
        raise TailscopeError("This needs FAISS, which is optional: pip install faiss-cpu")
    import faiss

    queries, items, k = (
        np.ascontiguousarray(queries, np.float32),
        np.ascontiguousarray(items, np.float32),
        min(K, len(items)),
    )
    faiss.omp_set_num_threads(1)
    cells, rows, exact = int(np.clip(2 * len(items) ** 0.5, 1, max(len(items) // _CELL_TRAINING, 1))), [], None
    for name, recipe in {"Exact": "Flat", "IVF": f"IVF{cells},Flat", "IVF, 8 bits": f"IVF{cells},SQ8"}.items():
        index = faiss.index_factory(items.shape[1], recipe, faiss.METRIC_INNER_PRODUCT)
        index.train(items)
        index.add(items)
        n_bytes = len(faiss.serialize_index(index))
        for probes in [0] if exact is None else [n for n in _PROBES if n <= cells]:
            if probes:
                faiss.extract_index_ivf(index).nprobe = probes
            found, milliseconds = _timed(index, queries, k)
            exact = exact or found
            recall = np.mean([np.isin(right, got).mean() for right, got in zip(exact, found, strict=True)])
            rows.append((name, probes, float(recall), milliseconds, n_bytes))
    return rows
