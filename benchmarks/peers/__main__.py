"""Our accuracy beside other libraries' on MovieLens 100K. Both sides choose settings on validation, then refit.

    python -m benchmarks.peers [MODEL ...]

It installs the peers in the user's cache folder, and keeps all runs in the workspace, for the Compare page.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from benchmarks.datasets import add_dataset
from recsys_core.datasets.dataset import Dataset
from recsys_core.workspace.run import Run
from recsys_core.workspace.workspace import Workspace

_CLASSIC = ("classic", "implicit==0.7.3 irspack==0.5.2 cornac==3.0.1")
_RECBOLE = ("recbole", "recbole==1.2.1 numpy==1.26.4 scipy==1.12.0 pandas==2.3.3 setuptools==80.10.2 ray==2.6.3")
ENVIRONMENTS = {"implicit": _CLASSIC, "irspack": _CLASSIC, "cornac": _CLASSIC, "recbole": _RECBOLE}
PEERS = {
    "ials": ["implicit", "irspack"],
    "ease": ["irspack"],
    "bpr": ["implicit", "cornac"],
    "mult-vae": ["recbole", "cornac"],
    "neumf": ["recbole"],
    "lightgcn": ["recbole"],
}
TUNED = ("ials", "ease", "bpr")
"""Our other models run at their defaults, and choose only their steps on validation."""


def interpreter(peer: str) -> Path:
    name, packages = ENVIRONMENTS[peer]
    folder = user_cache_path("tailscope", appauthor=False) / "peers" / name
    python = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not (folder / "ready").exists():
        venv.create(folder, with_pip=True)
        for wanted in (["torch==2.13.0"], packages.split()):
            subprocess.run([python, "-m", "pip", "install", "-q", *wanted], check=True)
        (folder / "ready").touch()
    return python


def peer_run(workspace: Workspace, dataset: Dataset, peer: str, model: str) -> Run:
    label = f"{peer} {model}"
    if stored := [run for run in workspace.runs(dataset) if run.label == label]:
        return stored[0]
    with TemporaryDirectory() as scratch:
        workspace.export(dataset, scratch)
        Path(scratch, "test.csv").unlink()
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
        command: list[str | Path] = [interpreter(peer), "-m", "benchmarks.peers.search", peer, model]
        subprocess.run(command, cwd=scratch, env=environment, stdout=sys.stderr, check=True)
        return workspace.import_run(dataset, Path(scratch, "lists.csv"), label)


def main(models: list[str]) -> None:
    workspace = Workspace()
    dataset = add_dataset(workspace, Path(), "ml-100k")
    print("| Model | Peers | Ours | Ours over the best peer |\n|---|---|---|---|")
    for model in models:
        theirs = {peer: peer_run(workspace, dataset, peer, model).evaluate()["ndcg"] for peer in PEERS[model]}
        ours = workspace.train(dataset, model, tune=20 if model in TUNED else None).evaluate()["ndcg"]
        figures = ", ".join(f"{peer} {value:.4f}" for peer, value in theirs.items())
        print(f"| `{model}` | {figures} | {ours:.4f} | {ours / max(theirs.values()) - 1:+.1%} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(PEERS))
