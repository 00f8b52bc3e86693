"""Each model's first minute on a large dataset: its peak memory and its pace, beside the estimates that are shown.

    python -m benchmarks.first_minute WORKSPACE DATASET [MODEL ...]

Where validation decides the length, only the time of a step can be checked. Other unfinished fits are extrapolated.
"""

import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import numpy as np
import psutil

from recsys_core.datasets.dataset import Dataset
from recsys_core.progress import Update
from recsys_core.registry import MODELS
from recsys_core.workspace.fitting import expected_cost, fit_run, obstacle, plan_run
from recsys_core.workspace.workspace import Workspace

_SECONDS = 60


class _TimeIsUp(Exception):
    pass


def pace(dataset: Dataset, name: str, updates: list[tuple[float, Update]], seconds: float) -> str:
    model, last = MODELS[name], updates[-1][1]
    steps = [moment for moment, update in updates if "step " in update.message]
    if len(steps) > 2:
        lengths = [setting for setting in model.validated if setting.endswith("steps")]
        costs = [expected_cost(dataset, model(**dict.fromkeys(lengths, n))).seconds for n in (1000, 2000)]
        return f"a step {np.diff(steps).mean():.2f} s | {(costs[1] - costs[0]) / 1000 / len(lengths):.2f} s"
    same = [(moment, update.share or 0) for moment, update in updates if update.message[:7] == last.message[:7]]
    if seconds > _SECONDS and same[-1][1] > same[0][1]:
        seconds += (same[-1][0] - same[0][0]) / (same[-1][1] - same[0][1]) * (1 - same[-1][1])
        return f"~{seconds:.0f} s, from {last.message.lower()} | {expected_cost(dataset, model()).seconds:.0f} s"
    return f"{'over ' * (seconds > _SECONDS)}{seconds:.0f} s | {expected_cost(dataset, model()).seconds:.0f} s"


def first_minute(home: str, dataset_name: str, name: str) -> str:
    dataset, model, peak = Workspace(home).dataset(dataset_name), MODELS[name](), [0]
    if reason := obstacle(dataset, model):
        return f"| `{name}` | {reason} | | | |"
    updates: list[tuple[float, Update]] = []

    def watch_memory() -> None:
        while True:
            peak[0] = max(peak[0], psutil.Process().memory_info().rss)
            time.sleep(0.05)

    def listen(update: Update) -> None:
        updates.append((time.perf_counter(), update))
        if updates[-1][0] - updates[0][0] > _SECONDS:
            raise _TimeIsUp

    Thread(target=watch_memory, daemon=True).start()
    with TemporaryDirectory() as folder, suppress(_TimeIsUp):
        fit_run(dataset, model, plan_run(dataset, model, 0), Path(folder), listen)
    times = pace(dataset, name, updates, time.perf_counter() - updates[0][0])
    return f"| `{name}` | {peak[0] / 1e9:.1f} GB | {expected_cost(dataset, model).bytes / 1e9:.1f} GB | {times} |"


def main(home: str, dataset: str, *names: str) -> None:
    print("| Model | Peak memory | Expected | Time | Expected |\n|---|---|---|---|---|")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in names or MODELS:
            print(pool.submit(first_minute, home, dataset, name).result(), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
