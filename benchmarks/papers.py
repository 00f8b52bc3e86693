"""Our results on the papers' own datasets, at settings that were chosen on validation.

    python -m benchmarks.papers FOLDER [ROW ...] [--choose-steps]

FOLDER holds gowalla/train.txt and test.txt, amazon-beauty/Beauty.txt, and citeulike-t/interactions.csv, each of the
last two with items.csv. The steps below were judged on validation; --choose-steps lets it stop them anew, in over twice
the time. Runs stay in the workspace, for the Compare page.
"""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from benchmarks.datasets import CML_PROTOCOL, add_dataset
from recsys_core.workspace.workspace import Workspace

PUBLISHED_K = {"gowalla": 20, "amazon-beauty": 10, "citeulike-t": 50, "ml-100k": 20}
_CML = {"refit": False, "margin": 1.4, "covariance": 0}
_XSIMGCL = {"batch_size": 131_072, "learning_rate": 0.05, "temperature": 0.2, "ssl_weight": 0.04, "l2": 1.5e-4}
ROWS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "lightgcn": ("gowalla", "lightgcn", {"batch_size": 262_144, "l2": 1.5e-4, "steps": 890}),
    "xsimgcl": ("gowalla", "xsimgcl", _XSIMGCL | {"width": 128, "steps": 700}),
    "sasrec": ("amazon-beauty", "sasrec", {"steps": 1120}),
    "duorec": ("amazon-beauty", "duorec", {"steps": 1680}),
    "cml": ("citeulike-t", "cml", _CML | {"width": 256, "negatives": 2, "learning_rate": 0.2}),
    "cml-tags": (
        "citeulike-t",
        "cml",
        _CML | {"width": 256, "margin": 1.5, "learning_rate": 0.04, "features": 10, "steps": 540},
    ),
}
ROWS |= {f"{row}-protocol": (CML_PROTOCOL, *ROWS[row][1:]) for row in ("cml", "cml-tags")}
ROWS |= {f"ml-{model}": ("ml-100k", model, {}) for model in ("ease", "bpr", "mult-vae", "neumf", "lightgcn")}
ROWS["ml-ials"] = ("ml-100k", "ials", {"epochs": 5, "alpha": 3, "l2": 30})


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("rows", nargs="*", default=list(ROWS))
    parser.add_argument("--choose-steps", action="store_true")
    arguments, workspace = parser.parse_args(), Workspace()
    for name, model, settings in map(ROWS.__getitem__, arguments.rows):
        source = name.partition(",")[0]
        dataset, k = add_dataset(workspace, arguments.folder, source, name), PUBLISHED_K[source]
        settings = settings | {"steps": None} if arguments.choose_steps and "steps" in settings else settings
        run = workspace.train(dataset, model, **settings)
        result = run.evaluate(k)
        figures = f"Recall@{k} {result['recall']:.4f}, NDCG@{k} {result['ndcg']:.4f}"
        cost = f"{run.info.settings.get('steps', 'no')} steps, {run.info.seconds:.0f} s"
        print(f"{name}, {run.label}: {figures} ({cost}; validation {run.info.validation_ndcg})", flush=True)


if __name__ == "__main__":
    main()
