"""Thread pools for work that releases the GIL.

Numba kernels are serial and spread from here, because numba's own parallel layer can abort a threaded server.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")

THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_main_pool, _side_pool = (ThreadPoolExecutor(THREADS, thread_name_prefix="tailscope") for _ in range(2))
"""A worker's job fills the main thread's pool for minutes, and its questions must not queue behind that."""


def spread(work: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
    """Results in the order of `tasks`. `work` must not call `spread` itself."""
    pool = _main_pool if threading.current_thread() is threading.main_thread() else _side_pool
    return list(pool.map(work, tasks))


def blocks(total: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def balanced_rows(indptr: np.ndarray, parts: int = 2 * THREADS) -> list[slice]:
    """Ranges of a sparse matrix's rows that take about equal work."""
    work = indptr + 4 * np.arange(len(indptr))
    edges = np.searchsorted(work, np.linspace(0, work[-1], parts + 1))
    return [slice(int(start), int(stop)) for start, stop in pairwise(edges)]


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Give each pool thread one BLAS thread, so that the two pools do not fight over the cores."""
    with _controller().limit(limits=1, user_api="blas"):
        yield
