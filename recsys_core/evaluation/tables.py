"""Samples of several runs as tables of estimates and of paired differences."""

import numpy as np
import pandas as pd

from recsys_core.evaluation.intervals import holm, paired_test
from recsys_core.evaluation.protocols import Sample

ENOUGH_HITS = 30
ENOUGH_USERS = 30
BETTER, WORSE, UNCLEAR, FEW_HITS, FEW_USERS, NO_TARGETS = (
    "better", "worse", "unclear", "too few hits", "too few users", "no data",
)  # fmt: skip

Samples = dict[str, dict[str, Sample]]
"""By run, then by bucket."""


def estimates(samples: Samples) -> pd.DataFrame:
    rows = [
        (run, bucket, *sample.estimate, sample.hits, sample.targets, len(sample.values))
        for run, by_bucket in samples.items()
        for bucket, sample in by_bucket.items()
    ]
    return pd.DataFrame(rows, columns=["run", "bucket", "value", "low", "high", "hits", "targets", "n"])


def differences(samples: Samples, reference: str) -> pd.DataFrame:
    """Each run minus `reference`. `p` is corrected by Holm's method over the whole table; the intervals are not."""
    rows = []
    for run in (run for run in samples if run != reference):
        for bucket, sample in samples[run].items():
            base = samples[reference][bucket]
            estimate, p = paired_test(sample.values, base.values)
            obstacle = _obstacle(sample, base)
            base_value = base.values.mean() if len(base.values) else np.nan
            rows.append(
                (run, bucket, *estimate, base_value, sample.hits, base.hits, np.nan if obstacle else p, obstacle)
            )
    columns = ["run", "bucket", "value", "low", "high", "reference", "hits", "reference_hits", "p", "verdict"]
    table = pd.DataFrame(rows, columns=columns)
    table["p"] = holm(table["p"].to_numpy(dtype=float))
    tested = np.where(table["p"] < 0.05, np.where(table["value"] > 0, BETTER, WORSE), UNCLEAR)
    table["verdict"] = np.where(table["verdict"] == "", tested, table["verdict"])
    return table


def _obstacle(first: Sample, second: Sample) -> str:
    if not first.targets:
        return NO_TARGETS
    if max(first.hits, second.hits) < ENOUGH_HITS:
        return FEW_HITS
    return FEW_USERS if len(first.values) < ENOUGH_USERS else ""
