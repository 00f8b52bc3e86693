"""The findings of the survey by Yu et al. (TKDE 2023), each checked on this dataset by paired tests on NDCG@20."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from recsys_core.datasets.dataset import Dataset
from recsys_core.errors import TailscopeError
from recsys_core.evaluation.intervals import paired_test
from recsys_core.evaluation.tables import BETTER, WORSE
from recsys_core.self_supervision.controls import NO_AUGMENTATION, NO_SSL
from recsys_core.text import listed
from recsys_core.workspace import studies
from recsys_core.workspace.comparison import OVERALL, Breakdown, Comparison
from recsys_core.workspace.gains import by_series
from recsys_core.workspace.run import Run

AGREES, DISAGREES, UNDECIDED, NOT_RUN, NOT_APPLICABLE = (
    "Agrees",
    "Disagrees",
    "Cannot tell",
    "Not run yet",
    "Does not apply",
)
_STRUCTURAL = ["edge-dropout", "node-dropout", "diffusion", "subgraph"]
_SPARSE_BELOW = 0.01


@dataclass(frozen=True)
class _Results:
    overall: Breakdown
    density: float

    def gain(self, series: str) -> float:
        values = self.overall.table.set_index("run")["value"]
        return float(values[series] / values[NO_SSL] - 1) if values[NO_SSL] else 0.0

    @property
    def is_testable(self) -> bool:
        return bool(self.overall.against(NO_SSL)["p"].notna().all())

    def relative_changes(self, series: str) -> np.ndarray:
        """For each user, as a share of the backbone's mean."""
        own, bare = (self.overall.samples[name][OVERALL].values for name in (series, NO_SSL))
        return (own - bare) / (bare.mean() or 1)

    def shown(self, series: str) -> str:
        return f"{series} ({self.gain(series):+.1%})"

    def those(self, verdict: str, names: list[str], than: str) -> list[str]:
        versus = self.overall.against(than).set_index("run")["verdict"]
        return [name for name in names if versus[name] == verdict]


def _leads(results: _Results, series: str, rivals: list[str]) -> tuple[str, str]:
    rival = max(rivals, key=results.gain)
    figures = (
        f"Over the backbone, {results.shown(series)} stands against the best of the others, {results.shown(rival)}."
    )
    if results.those(BETTER, [*rivals, NO_SSL], series):
        return DISAGREES, figures
    if results.those(WORSE, [*rivals, NO_SSL], series) == [*rivals, NO_SSL]:
        return AGREES, figures
    return UNDECIDED, f"{figures} It is not clearly ahead of both them and the backbone."


def _noise_helps_most(results: _Results) -> tuple[str, str]:
    return _leads(results, "noise", _STRUCTURAL)


def _structure_does_little(results: _Results) -> tuple[str, str]:
    helping, is_sparse = results.those(BETTER, _STRUCTURAL, NO_AUGMENTATION), results.density < _SPARSE_BELOW
    found = f"{listed(map(results.shown, helping))} clearly beat" if helping else "no structural change clearly beats"
    kind = "sparse" if is_sparse else "dense"
    sentence = (
        f"With {results.density:.2%} of its pairs filled this data is {kind}, and {found} "
        f"{results.shown(NO_AUGMENTATION)}."
    )
    return (DISAGREES if helping else AGREES) if is_sparse else NOT_APPLICABLE, sentence


def _contrast_leads(results: _Results) -> tuple[str, str]:
    return _leads(results, "contrastive", ["generative", "predictive"])


def _against_backbone(results: _Results, series: str, no_gain_agrees: bool = False) -> tuple[str, str]:
    for found, verdict in ((WORSE, AGREES), (BETTER, DISAGREES)):
        if results.those(found, [series], NO_SSL):
            return verdict, f"The {results.shown(series)} task is clearly {found} than the backbone."
    verdict = AGREES if no_gain_agrees and results.gain(series) <= 0 else UNDECIDED
    return verdict, f"The {results.shown(series)} task is not clearly different from the backbone."


def _sequences_gain_less(graph: _Results, sequence: _Results) -> tuple[str, str]:
    families = ["contrastive", "generative", "predictive", "hybrid"]
    on_graph, on_sequence = (max(families, key=results.gain) for results in (graph, sequence))
    figures = f"The best is {graph.shown(on_graph)} on the graph, and {sequence.shown(on_sequence)} on sequences."
    gap, p = paired_test(graph.relative_changes(on_graph), sequence.relative_changes(on_sequence))
    if not p < 0.05:
        return UNDECIDED, f"{figures} The gap is within chance."
    return AGREES if gap.value > 0 else DISAGREES, figures


_CLAIMS: list[tuple[str, list[str], Callable[..., tuple[str, str]]]] = [
    ("Noise helps most", ["graph-augmentations"], _noise_helps_most),
    ("Structural changes do little on sparse data", ["graph-augmentations"], _structure_does_little),
    ("On graphs, contrast leads", ["graph-tasks"], _contrast_leads),
    (
        "On graphs, prediction can hurt",
        ["graph-tasks"],
        lambda results: _against_backbone(results, "predictive"),
    ),
    ("On sequences, gains are smaller", ["graph-tasks", "sequence-tasks"], _sequences_gain_less),
    (
        "On sequences, generation disappoints",
        ["sequence-tasks"],
        lambda results: _against_backbone(results, "generative", no_gain_agrees=True),
    ),
]


def _results(dataset: Dataset, runs: list[Run], study: studies.Study) -> _Results | None:
    """None until every one of the study's own series has a run."""
    stored = {run.id for run in runs}
    cells = studies.plan_study(dataset, studies.with_stored_seeds(dataset, study, stored), stored)
    done = studies.finished(cells, runs)
    if {cell.series for cell in cells if "@" not in cell.series} - {cell.series for cell, _ in done}:
        return None
    return _Results(
        by_series(done, Comparison([run for _, run in done]).overall)[None], dataset.validation.history.density
    )


def check_survey(dataset: Dataset, runs: list[Run]) -> list[tuple[str, str, str]]:
    """Each claim, a verdict, and the figures behind it."""
    ready, rows = studies.ready_made(), []
    for claim, names, check in _CLAIMS:
        try:
            results = [_results(dataset, runs, ready[name]) for name in names]
        except TailscopeError:
            rows.append((claim, NOT_APPLICABLE, "The study cannot be trained on this dataset."))
            continue
        lacking = [f"“{ready[name].title}”" for name, found in zip(names, results, strict=True) if found is None]
        if lacking:
            rows.append((claim, NOT_RUN, f"Run {listed(lacking)}."))
        elif all(found and found.is_testable for found in results):
            rows.append((claim, *check(*results)))
        else:
            rows.append((claim, UNDECIDED, "There are too few hits or users for a test."))
    return rows
