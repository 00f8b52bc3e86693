"""How near each collaborative model's defaults come to a search of 20 trials or 3 minutes.

    python -m benchmarks.defaults FOLDER [--datasets NAME ...] [--models NAME ...]

Both figures are NDCG@20 on validation. That favours the search, which picks its best trial by the same figure.
"""

from argparse import ArgumentParser
from pathlib import Path

from benchmarks.datasets import add_dataset
from recsys_core.progress import silent
from recsys_core.registry import MODELS
from recsys_core.workspace.fitting import obstacle
from recsys_core.workspace.run_files import Tuning, best_trial
from recsys_core.workspace.tuning import search
from recsys_core.workspace.workspace import Workspace

COLLABORATIVE = [
    "item-knn", "user-knn", "rp3beta", "multi-hop", "ease", "pure-svd", "funk-svd", "ials", "bpr", "item2vec",
    "gmf", "mlp", "neumf", "cml", "mult-vae", "lightgcn", "sasrec",
]  # fmt: skip


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--datasets", nargs="+", default=["demo", "ml-100k", "lastfm"])
    parser.add_argument("--models", nargs="+", default=COLLABORATIVE)
    arguments = parser.parse_args()
    print("| Data | Model | Default | Tuned | Share | Trials | Best settings |\n|---|---|---|---|---|---|---|")
    for name in arguments.datasets:
        dataset = add_dataset(Workspace(), arguments.folder, name)
        for model in (MODELS[model]() for model in arguments.models):
            if obstacle(dataset, model):
                continue
            trials = search(dataset, model, Tuning(trials=20, minutes=3), 0, silent)
            default, best = trials[0].value or 0, best_trial(trials)
            figures = f"{default:.4f} | {best.value:.4f} | {default / (best.value or 1):.0%} | {len(trials)}"
            settings = ", ".join(f"{key}={value:.3g}" for key, value in best.settings.items())
            print(f"| {name} | `{model.name}` | {figures} | {settings} |", flush=True)


if __name__ == "__main__":
    main()
