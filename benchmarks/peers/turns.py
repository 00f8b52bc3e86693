"""Installing each library, and giving it a turn in a process of its own."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from benchmarks.processes import measure
from recsys_core.datasets.dataset import Dataset
from recsys_core.datasets.vocabulary import TEST, VALIDATION

OURS = "tailscope"
_PACKAGES = {
    "classic": "implicit==0.7.3 irspack==0.5.2 gensim==4.4.0 cornac==3.0.1",
    "recbole": "recbole==1.2.1 numpy==1.26.4 scipy==1.12.0 pandas==2.3.3 setuptools==80.10.2 ray==2.6.3",
    "rectools": "rectools[torch]==0.19.0 pytorch-lightning==2.5.2 numpy==1.26.4 pandas==2.3.3",
}


def interpreter(library: str) -> Path:
    if library == OURS:
        return Path(sys.executable)
    name = library if library in _PACKAGES else "classic"
    folder = user_cache_path("tailscope", appauthor=False) / "peers" / name
    python = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not (folder / "ready").exists():
        venv.create(folder, with_pip=True)
        for wanted in (["torch==2.13.0"], _PACKAGES[name].split()):
            subprocess.run([python, "-m", "pip", "install", "-q", *wanted], check=True)
        (folder / "ready").touch()
    return python


def write_log(dataset: Dataset, part: int, path: Path) -> None:
    history, events = (dataset.test if part == TEST else dataset.validation).history, dataset.events
    wanted = dataset.scored_events(part) & (events["user"] < history.n_users)
    pairs, first = np.unique(np.stack([events["user"][wanted], events["item"][wanted]]), axis=1, return_index=True)
    ratings = np.ones(len(wanted), dtype=np.float32) if history.rating is None else events["value"]
    known = (history.user, history.item, ratings[events["part"] < part], history.time is not None)
    names = ("user", "item", "rating", "is_ordered", "target_user", "target_item", "target_rating")
    arrays: dict[str, Any] = dict(zip(names, (*known, *pairs, ratings[wanted][first]), strict=True))
    np.savez(path, **arrays)


def take_turn(dataset: Dataset, library: str, model: str, **task: Any) -> tuple[Any, float]:
    """The result, and peak gigabytes. A `grid` is searched on validation; `settings` are timed on the test."""
    module = "ours" if library == OURS else "neural" if library in _PACKAGES else "classic"
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_log(dataset, VALIDATION if "grid" in task else TEST, folder / "log.npz")
        task |= {"adapter": f"benchmarks.peers.{module}.{library}", "model": model}
        (folder / "task.json").write_text(json.dumps(task))
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "PYTHONWARNINGS": "ignore"}
        command = [interpreter(library), "-m", "benchmarks.peers.contest"]
        usage = measure(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
        if usage.status:
            raise SystemExit(f"{library} failed at {model} on {dataset.name}.")
        return json.loads((folder / "result.json").read_text()), usage.gigabytes
