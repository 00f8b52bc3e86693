"""Our speed beside other libraries': the time to fit and to rank all users, with accuracy and peak memory.

    python -m benchmarks.peers FOLDER [--datasets NAME ...] [--jobs NAME ...] [--choose peer ours]

FOLDER has a subfolder for each dataset, as in `benchmarks/datasets.py`. A job is a model, `ranking` or `to-0.182`. The
peers install themselves in the user's cache folder. --choose searches those sides' settings anew, and times nothing.
"""

import tomllib
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.datasets import add_dataset
from benchmarks.peers.choosing import choose, chosen
from benchmarks.peers.turns import OURS, take_turn
from recsys_core.datasets.dataset import Dataset
from recsys_core.models.ials import Ials
from recsys_core.workspace.workspace import Workspace

_ANY_SIZE = {
    "ials": ["implicit", "irspack"],
    "bpr": ["implicit", "cornac"],
    "item-knn": ["implicit", "irspack"],
    "item2vec": ["gensim"],
}
_EASE, _RATINGS, _VAE = {"ease": ["irspack"]}, {"funk-svd": ["cornac"]}, {"mult-vae": ["recbole", "cornac"]}
_NETWORKS = {"neumf": ["recbole", "cornac"], "lightgcn": ["recbole"], "sgl": ["recbole"]}
PEERS: dict[str, dict[str, list[str]]] = {
    "ml-100k": _ANY_SIZE | _EASE | _RATINGS | _VAE | _NETWORKS,
    "gowalla": _ANY_SIZE,
    "amazon-beauty": {},
    "lastfm": _ANY_SIZE | _EASE,
    "epinions": _ANY_SIZE | _RATINGS | {"item-knn": ["implicit"]},
}
_LONG_JOBS = tomllib.loads(Path(__file__).with_name("long_jobs.toml").read_text())
_QUICK_RECIPE: dict[str, Any] = {"width": 96, "batch_size": 131_072, "learning_rate": 0.08, "l2": 1.5e-4}
_QUICK_RECIPE |= {"temperature": 0.2, "ssl_weight": 0.04}
_TWO_EPOCHS = {"epochs": 2, "n_layers": 3, "train_batch_size": 2048, "timed_batches": 10}
Result = dict[str, float]


def timed(dataset: Dataset, library: str, job: str, settings: dict[str, Any]) -> Result:
    result, gigabytes = take_turn(dataset, library, job, settings=settings)
    return result | {"seconds": result["fit"] + result["rank"], "gigabytes": gigabytes}


def cells(result: Result) -> str:
    accuracy = " / ".join(f"{result[name]:.4f}" for name in ("ndcg", "rmse") if result.get(name))
    seconds = f"{result['seconds']:.3g}" if result["seconds"] < 100 else f"{result['seconds']:,.0f}"
    return f"{'~' * ('ndcg' not in result)}{seconds} s | {accuracy} | {result['gigabytes']:.2f}"


def is_behind(ours: Result, theirs: Result) -> bool:
    return round(ours.get("ndcg", 1), 4) < round(theirs.get("ndcg", 0), 4)


def row(job: str, peer: str, theirs: Result, ours: Result) -> str:
    ratio = f"{theirs['seconds'] / ours['seconds']:.1f}x{' †' * is_behind(ours, theirs)}"
    return f"| {job} | {peer} | {cells(theirs)} | {cells(ours)} | {ratio} |"


def model_rows(dataset: Dataset, model: str) -> Iterator[str]:
    for peer in PEERS[dataset.name].get(model, ()):
        sides = chosen()[f"{dataset.name} {model} {peer}"]
        theirs = timed(dataset, peer, model, sides["peer"]["settings"])
        ours = timed(dataset, OURS, model, sides["ours"]["settings"])
        yield row(f"`{model}`", peer, theirs, ours)
        if is_behind(ours, theirs):
            yield row(f"`{model}`, our defaults", peer, theirs, timed(dataset, OURS, model, {}))
    if job := _LONG_JOBS.get(dataset.name, {}).get(model):
        ours = timed(dataset, OURS, model, job["ours"])
        for peer, settings in job["peers"].items():
            usual = chosen().get(f"ml-100k {model} {peer}", {"peer": {"settings": {}}})["peer"]["settings"]
            yield row(f"`{model}`", peer, timed(dataset, peer, model, usual | settings), ours)


def ranking_rows(dataset: Dataset) -> Iterator[str]:
    """With iALS's vectors; and with all of one length, so that we can skip nothing."""
    model = Ials().fit(dataset.test.history)
    units = model.item_vectors / np.linalg.norm(model.item_vectors, axis=1, keepdims=True).clip(1e-9)
    for job, items in (("Ranking", model.item_vectors), ("Ranking, equal lengths", units)):
        with TemporaryDirectory() as scratch:
            np.savez(path := f"{scratch}/vectors.npz", users=model.user_vectors, items=items)
            ours = timed(dataset, OURS, "ranking", {"vectors": path})
            yield row(job, "implicit", timed(dataset, "implicit", "ranking", {"vectors": path}), ours)
            if items is units:
                yield row(job, "the bare product", timed(dataset, OURS, "product", {"vectors": path}), ours)


def recipe_row(dataset: Dataset, folder: Path) -> str:
    theirs = timed(dataset, "recbole", "lightgcn", _TWO_EPOCHS)["fit"]
    with TemporaryDirectory() as scratch:
        workspace = Workspace(scratch)
        run = workspace.train(add_dataset(workspace, folder, dataset.name), "xsimgcl", **_QUICK_RECIPE)
        ours = (
            f"{run.info.seconds:.0f} s, {run.info.settings['steps']} steps | Recall@20 {run.evaluate()['recall']:.4f}"
        )
    ratio = theirs / (run.info.seconds or 1)
    return f"| `xsimgcl`, with validation | recbole, two epochs | ~{theirs:.0f} s | | | {ours} | | {ratio:.1f}x |"


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--datasets", nargs="+", default=list(PEERS))
    parser.add_argument("--jobs", nargs="+", default=[*PEERS["ml-100k"], "sasrec", "ranking", "to-0.182"])
    parser.add_argument("--choose", nargs="+", choices=["peer", "ours"], default=[])
    arguments = parser.parse_args()
    for name in arguments.datasets:
        dataset = add_dataset(Workspace(), arguments.folder, name)
        if arguments.choose:
            for model in (job for job in arguments.jobs if job in PEERS[name]):
                for side in arguments.choose:
                    choose(dataset, model, PEERS[name][model], side)
            continue
        print(f"\n{name}\n\n| Job | Peer | Time | NDCG@20 | GB | Ours | NDCG@20 | GB | Ratio |\n{'|---' * 9}|")
        for job in arguments.jobs:
            for line in ranking_rows(dataset) if job == "ranking" and PEERS[name] else model_rows(dataset, job):
                print(line, flush=True)
        if name == "gowalla" and "to-0.182" in arguments.jobs:
            print(recipe_row(dataset, arguments.folder), flush=True)


if __name__ == "__main__":
    main()
