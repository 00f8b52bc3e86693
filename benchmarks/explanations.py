"""The deletion test of every personal run on the demo, and how long questions, maps and look-ups take on Gowalla.

    python -m benchmarks.explanations FOLDER [deletions] [questions] [maps] [look-ups]

It uses the runs that the workspace has, and trains the few that it needs.
"""

import sqlite3
import sys
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.datasets import add_dataset
from recsys_core.charts.maps import vector_map
from recsys_core.embeddings.projections import METHOD_NAMES, project, warm_up_umap
from recsys_core.workspace.maps import Map
from recsys_core.workspace.supervisor import Supervisor
from recsys_core.workspace.workspace import Workspace

_EXPLAINED = ("item-knn", "user-knn", "ease", "ials", "lightgcn", "mult-vae", "sasrec", "protocf", "bpr")
_ASKED: dict[str, dict[str, Any]] = {
    "item-knn": {},
    "ials": {},
    "bpr": {"epochs": 10},
    "lightgcn": {"steps": 20},
    "mult-vae": {"steps": 20},
}
"""Short fits: the time of an answer does not depend on how well the model has learnt."""


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def deletions(workspace: Workspace, folder: Path) -> None:
    print(
        "| Model | Kind | Cited, 1 | Random, 1 | Cited, 3 | Random, 3 | Recent, 3 | Popular, 3 |\n" + "|---" * 8 + "|"
    )
    for run in (workspace.train("demo", name) for name in _EXPLAINED):
        rates = run.deletion_test().set_index(["deleted", "items"])["value"]
        shown = [("Cited", 1), ("Random", 1), ("Cited", 3), ("Random", 3), ("Most recent", 3), ("Most popular", 3)]
        kind = run.explain("1", run.recommend(1, "1")["item"][0]).kind
        print(f"| `{run.label}` | {kind} | {' | '.join(f'{rates[key]:.0%}' for key in shown)} |", flush=True)


def questions(workspace: Workspace, folder: Path) -> None:
    """Through the scorer process, as the page asks them. The first user also loads the model."""
    dataset, supervisor = add_dataset(workspace, folder, "gowalla"), Supervisor(workspace)
    for name, settings in _ASKED.items():
        run, timings = workspace.train(dataset, name, 0, **settings), []
        for user in map(str, range(0, 21_000, 1_000)):
            item, own = (
                run.recommend(1, user)["item"][0],
                dataset.test.history.sequences(np.array([dataset.index("user", user)]))[0],
            )
            removed = dataset.items["id"].iloc[own[:3]].tolist()
            asked = {
                "explain": {"item": item},
                "flow": {"k": 10},
                "what_if": {"remove": removed},
                "smallest_removal": {"item": item},
            }
            timings.append(
                [
                    _seconds(partial(supervisor.ask, run, question, user=user, **more))
                    for question, more in asked.items()
                ]
            )
        slowest = ", ".join(
            f"{question} {seconds:.2f} s" for question, seconds in zip(asked, np.max(timings[1:], axis=0), strict=True)
        )
        print(f"{name}: first why {timings[0][0]:.2f} s; then at most {slowest}", flush=True)
    supervisor.stop()


def maps(workspace: Workspace, folder: Path) -> None:
    run = workspace.train(add_dataset(workspace, folder, "gowalla"), "ials")

    def draw() -> None:
        shown = Map(run, "item", "pca")
        vector_map(shown.points("Popularity"), "", shown.marked([0]), {}).to_json()

    print(f"PCA, from the stored run to the figure: {_seconds(draw):.2f} s")
    warm_up_umap()
    for method in ("umap", "tsne"):
        print(
            f"{METHOD_NAMES[method]}: "
            f"{_seconds(partial(project, run.points(), run.dataset.test.popularity, method)):.1f} s",
            flush=True,
        )


def look_ups(workspace: Workspace, folder: Path) -> None:
    run = workspace.train(add_dataset(workspace, folder, "gowalla"), "ials")
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "lists.sqlite")
        print(f"Publishing: {_seconds(partial(run.publish, path)):.1f} s, {path.stat().st_size / 1e6:.0f} MB")
        with closing(sqlite3.connect(path)) as database:
            query = "SELECT item, score FROM recommendations WHERE user = ? ORDER BY rank"
            users = run.dataset.users["id"].sample(5_000, random_state=0)
            times = [
                1e3 * _seconds(partial(lambda id: database.execute(query, [id]).fetchall(), user)) for user in users
            ]
    print(f"One user's list: median {np.median(times):.3f} ms, 99th percentile {np.percentile(times, 99):.3f} ms")


PARTS = {"deletions": deletions, "questions": questions, "maps": maps, "look-ups": look_ups}

if __name__ == "__main__":
    for part in sys.argv[2:] or PARTS:
        PARTS[part](Workspace(), Path(sys.argv[1]))
