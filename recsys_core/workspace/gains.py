"""What each recipe of a study gains over the bare backbone. Seeds are averaged for each user before the paired test."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from recsys_core.evaluation.buckets import NEVER_SEEN
from recsys_core.evaluation.protocols import Sample
from recsys_core.self_supervision.controls import NO_SSL
from recsys_core.workspace.comparison import Breakdown
from recsys_core.workspace.run import Run
from recsys_core.workspace.studies import Cell


def _averaged(seeds: list[Sample]) -> Sample:
    values, hits = np.mean([seed.values for seed in seeds], axis=0), np.mean([seed.hits for seed in seeds])
    return replace(seeds[0], values=values, hits=round(hits))


def by_series(done: list[tuple[Cell, Run]], breakdown: Breakdown) -> dict[Any, Breakdown]:
    """From a breakdown of the runs to one of the series, for each level of the setting that varies."""
    levels: dict[Any, dict[str, list[dict[str, Sample]]]] = defaultdict(lambda: defaultdict(list))
    for cell, run in done:
        if run.label in breakdown.samples:
            levels[cell.level][cell.series].append(breakdown.samples[run.label])
    return {
        level: Breakdown({
            name: {bucket: _averaged([seed[bucket] for seed in seeds]) for bucket in seeds[0] if bucket != NEVER_SEEN}
            for name, seeds in series.items()
        })
        for level, series in levels.items()
    }  # fmt: skip


def gains(done: list[tuple[Cell, Run]], breakdown: Breakdown) -> pd.DataFrame:
    """Paired differences from the backbone at the same `level`, with `gain`, `least` and `most` as shares of it."""
    tables = [
        series.against(NO_SSL).assign(level=level)
        for level, series in by_series(done, breakdown).items()
        if NO_SSL in series.samples and len(series.samples) > 1
    ]
    if not tables:
        return pd.DataFrame()
    table = pd.concat(tables, ignore_index=True)
    base = table["reference"].where(table["reference"] > 0)
    return table.assign(gain=table["value"] / base, least=table["low"] / base, most=table["high"] / base)
