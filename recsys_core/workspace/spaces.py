"""The shape of several runs' spaces, as tables for the Self-supervision page."""

from functools import partial

import numpy as np
import pandas as pd

from recsys_core.embeddings.geometry import angles
from recsys_core.workspace.run import Run

_DEGREES = np.arange(-180, 181, 5)
_SHARPNESS = 30
"""Of the von Mises kernel: about 10 degrees wide."""


def trace(run: Run) -> pd.DataFrame:
    """`step`, `alignment` and `uniformity` at each validation, up to the step that was kept."""
    points = pd.DataFrame(map(vars, run.info.curve), columns=["step", "alignment", "uniformity"]).dropna()
    return points[points["step"] <= (run.info.settings.get("steps") or 0)]


def circle_density(run: Run) -> pd.Series:
    """Of the items' directions, by degree. 1 is an even spread."""

    def compute() -> pd.Series:
        counts, edges = np.histogram(angles(run.vectors()), 360, (-np.pi, np.pi), density=True)
        kernel = np.exp(_SHARPNESS * (np.cos(np.radians(_DEGREES)[:, None] - (edges[1:] + edges[:-1]) / 2) - 1))
        return pd.Series(2 * np.pi * kernel @ counts / kernel.sum(axis=1), _DEGREES)

    return run.remember("circle", compute)


def _lengths(run: Run) -> tuple[pd.DataFrame, float]:
    lengths = np.linalg.norm(run.vectors(), axis=1)
    history = (run.dataset.test if run.refit else run.dataset.validation).history
    items = pd.DataFrame({"users": history.popularity, "length": lengths / (np.median(lengths) or 1)})
    medians = items.groupby(np.log2(items["users"].clip(1)).astype(int)).median()
    return medians, float(items.corr("spearman").iloc[0, 1])


def lengths_by_popularity(run: Run) -> tuple[pd.DataFrame, float]:
    """The median `length`, over that of all items, by `users`; and the rank correlation of the two."""
    return run.remember("lengths", partial(_lengths, run))


def space_table(runs: list[Run]) -> pd.DataFrame:
    """Where each run ended, and the `correlation` of popularity and vector length."""
    ends: list[dict[str, float]] = [trace(run).iloc[-1].to_dict() if len(trace(run)) else {} for run in runs]
    table = pd.DataFrame(ends, columns=["alignment", "uniformity"], dtype=float)
    return table.assign(run=[run.label for run in runs], correlation=[lengths_by_popularity(run)[1] for run in runs])


def space_sentence(table: pd.DataFrame) -> str:
    """The first row is the backbone."""
    sentences = []
    for column, claim in (
        ("uniformity", "The most evenly spread is"),
        ("correlation", "Length follows popularity least in"),
    ):
        if len(table) > 1 and table[column].notna().all():
            best = table[column].idxmin()
            against = f", against the backbone's {table[column][0]:.2f}" * (best > 0)
            sentences.append(f"{claim} {table['run'][best]} ({column} {table[column][best]:.2f}{against}).")
    return " ".join(sentences)
