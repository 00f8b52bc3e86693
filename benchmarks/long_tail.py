"""ProtoCF against its own base with a popularity penalty, each spending 2% of overall recall on validation.

    python -m benchmarks.long_tail FOLDER [DATASET ...]

Figures are overall Recall@50 / tail item recall at 50 on the test part, as means over the seeds. Only the demo's runs
are refitted. The paper's form here is the blend with no penalty.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.datasets import add_dataset
from recsys_core.evaluation.tradeoff import recall_measure, recall_samples
from recsys_core.workspace.reranking import validation_model
from recsys_core.workspace.run import Run
from recsys_core.workspace.workspace import Workspace

SEEDS = {"demo": 3, "amazon-beauty": 3, "citeulike-t": 3, "gowalla": 1}
BUDGET = 0.02
METHODS = {"base": (0, 0), "control": (0, None), "blend alone": (None, 0), "protocf": (None, None)}
"""A blend and a penalty. None is chosen on validation."""


def recalls(run: Run) -> list[float]:
    return [sample.estimate.value for sample in recall_samples(run.dataset.test, run.ranks).values()]


def main(folder: Path, names: list[str]) -> None:
    workspace = Workspace()
    for name in names:
        dataset = add_dataset(workspace, folder, name, name if name in ("demo", "gowalla") else f"{name}, random")
        measure, results = recall_measure(dataset.validation), []
        for seed in range(SEEDS[name]):
            run = workspace.train(dataset, "protocf", seed, refit=name == "demo")
            model: Any = validation_model(run)
            choices = [
                {"blend": 0, "penalty": 0} if fixed == (0, 0) else model.choose(measure, BUDGET, *fixed)
                for fixed in METHODS.values()
            ]
            results.append([recalls(workspace.rerank(run, **choice)) for choice in choices] + [recalls(run)])
            print(
                f"{name}, seed {seed}: {run.info.seconds:.0f} s, {choices[1:]}, {np.round(results[-1], 4).tolist()}",
                file=sys.stderr,
            )
        means = dict(zip([*METHODS, "default"], np.mean(results, axis=0), strict=True))
        figures = ", ".join(f"{method} {overall:.4f} / {tail:.4f}" for method, (overall, tail) in means.items())
        print(
            f"{name}: {figures}; tail over the control {means['protocf'][1] / means['control'][1] - 1:+.1%}", flush=True
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or list(SEEDS))
