"""What a study measured. The spread over seeds is kept apart from the interval over users."""

from collections import defaultdict

import numpy as np
import pandas as pd

from recsys_core.evaluation import protocols
from recsys_core.evaluation.buckets import Buckets
from recsys_core.evaluation.intervals import share_interval
from recsys_core.evaluation.metrics import per_owner
from recsys_core.evaluation.tradeoff import recall_samples
from recsys_core.workspace.run import Run
from recsys_core.workspace.studies import Cell, Study

FULL, SAMPLED = "Whole catalogue", "99 sampled negatives"
_FILES = {"sampled": "sampled.safetensors", "similarity": "agreement.safetensors"}


def is_measured(run: Run, measure: str) -> bool:
    return measure not in _FILES or (run.folder / _FILES[measure]).exists()


def take_measure(run: Run, measure: str) -> dict[str, np.ndarray]:
    """Those that stored lists cannot give. The first call does the work."""

    def compute() -> dict[str, np.ndarray]:
        from recsys_core.embeddings.agreement import jaccard_agreement
        from recsys_core.evaluation.scoring import ranks_among_sampled

        stage = run.dataset.test
        if measure == "sampled":
            return {"ranks": ranks_among_sampled(stage, run.scorer())}
        arrays = {}
        for kind, sets in (("item", stage.history.by_item), ("user", stage.history.matrix)):
            arrays[f"{kind}_rows"], arrays[f"{kind}_shares"] = jaccard_agreement(sets, run.points(kind))
        return arrays

    return run.derived(_FILES[measure], compute)


def _values(run: Run, measure: str, metric: str, k: int) -> dict[str | None, np.ndarray]:
    """Per-user or per-item values, by the group that the measure puts them in."""
    stage = run.dataset.test
    if measure == "accuracy":
        return {None: protocols.overall(stage, run.ranks, metric, k).values}
    if measure == "tail":
        return {name: sample.values for name, sample in recall_samples(stage, run.ranks).items()}
    arrays = take_measure(run, measure)
    if measure == "sampled":
        # Each target is ranked alone, so both protocols score single targets and then average for each user.
        alone, users = np.arange(stage.targets.nnz), stage.target_users
        both = {FULL: run.ranks, SAMPLED: arrays["ranks"]}
        return {
            name: pd.Series(per_owner(metric, alone, ranks, k)).groupby(users).mean().to_numpy()
            for name, ranks in both.items()
        }
    groups: dict[str | None, np.ndarray] = {}
    for kind, counts, unit in (("item", stage.history.popularity, "users"), ("user", stage.history.activity, "items")):
        buckets = Buckets.equal(counts, 3)
        bucket_of = buckets.of(counts[arrays[f"{kind}_rows"]])
        for n, label in enumerate(buckets.labels[:-1]):
            groups[f"{kind.capitalize()}s with {label} {unit}"] = arrays[f"{kind}_shares"][bucket_of == n]
    return groups


def study_table(study: Study, done: list[tuple[Cell, Run]], metric: str = "ndcg", k: int = 20) -> pd.DataFrame:
    """`series` and `level`; the mean `value` with its interval `low` to `high`; the seeds' `least` and `most`."""
    by_seed = defaultdict(list)
    for cell, run in done:
        for group, values in _values(run, study.measure, metric, k).items():
            level = ", ".join(str(part) for part in (cell.level, group) if part is not None)
            by_seed[cell.series, level].append(values)
    rows = []
    for key, samples in by_seed.items():
        means = [values.mean() if len(values) else np.nan for values in samples]
        rows.append((*key, *share_interval(np.mean(samples, axis=0)), min(means), max(means), len(samples)))
    return pd.DataFrame(rows, columns=["series", "level", "value", "low", "high", "least", "most", "seeds"])


def published_table(study: Study) -> pd.DataFrame:
    """The paper's values in the form of `study_table`."""
    assert study.paper
    levels = study.paper.levels or next(iter(study.vary.values()), [""])
    rows = [
        (series, str(level), value, value, value, 1)
        for series, values in study.paper.values.items()
        for level, value in zip(levels, values, strict=False)
    ]
    return pd.DataFrame(rows, columns=["series", "level", "value", "low", "high", "seeds"])
