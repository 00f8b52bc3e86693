"""Our results on the papers' own datasets. Steps, and any choice between settings, are decided on validation.

    python -m benchmarks.papers FOLDER [gowalla] [amazon-beauty] [citeulike-t]

FOLDER holds gowalla/train.txt and test.txt, amazon-beauty/Beauty.txt, and citeulike-t/interactions.csv and items.csv.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from recsys_core.workspace.workspace import Workspace


def report(workspace: Workspace, dataset: str, model: str, k: int, *choices: dict[str, Any]) -> None:
    runs = [workspace.train(dataset, model, **settings) for settings in choices]
    run = max(runs, key=lambda run: run.info.validation_ndcg or 0)
    result = run.evaluate(k)
    figures = f"Recall@{k} {result['recall']:.4f}, NDCG@{k} {result['ndcg']:.4f}"
    print(f"{dataset}, {run.label}: {figures}, after {run.info.settings['steps']} steps", flush=True)


def main(folder: Path, names: list[str]) -> None:
    with TemporaryDirectory() as scratch:
        workspace = Workspace(scratch)
        for name in names:
            files = folder / name
            if name == "gowalla":
                workspace.add(name, files / "train.txt", test=files / "test.txt")
                report(workspace, name, "lightgcn", 20, {"l2": 1.5e-4, "learning_rate": 0.05})
            elif name == "amazon-beauty":
                workspace.add(name, files / "Beauty.txt", ordered=True, split="last")
                report(workspace, name, "sasrec", 10, {})
            else:
                workspace.add(name, files / "interactions.csv", items=files / "items.csv", fractions="60/20/20")
                published = {"refit": False, "width": 100, "margin": 1.9, "negatives": 20}
                report(workspace, name, "cml", 50, published)
                report(workspace, name, "cml", 50, *(published | {"features": weight} for weight in (0.5, 3)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["gowalla", "amazon-beauty", "citeulike-t"])
