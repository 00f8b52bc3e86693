"""A run's parameters under a popularity penalty or another blend: as a new run, and as curves."""

import shutil
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from recsys_core.datasets.dataset import Dataset, Stage
from recsys_core.datasets.interactions import with_entries
from recsys_core.errors import TailscopeError
from recsys_core.evaluation.exposure import evenly_spaced, exposure_counts
from recsys_core.evaluation.metrics import target_ranks
from recsys_core.evaluation.tradeoff import K
from recsys_core.models.protocf import ProtoCf
from recsys_core.progress import Progress, Update
from recsys_core.ranking.penalty import lists_under_penalties
from recsys_core.ranking.top_k import Ranker, Scorer
from recsys_core.registry import model_class
from recsys_core.training.context import Context
from recsys_core.workspace import run_files
from recsys_core.workspace.fitting import model_like, scorer_for_test
from recsys_core.workspace.run import Run
from recsys_core.workspace.run_files import RunInfo
from recsys_core.workspace.storage import read_arrays, short_digest

if TYPE_CHECKING:
    from recsys_core.models.base import Model

SHOWN_USERS = 200
TRACED_USERS = 30_000
_LEVELS = (0, 0.02, 0.04, 0.06, 0.08, 0.11, 0.14, 0.18, 0.23, 0.3, 0.4, 0.55, 0.75, 1)
"""Penalties, in units of the fall in score from the 10th place of a typical list to its last."""
_BLENDS = (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1)


def plan_reranked(parent: Run, penalty: float, blend: float | None) -> RunInfo:
    """The penalty takes the place of any that the parent has."""
    info = parent.info
    if not parent.can_score:
        raise TailscopeError(
            f"{parent.label} holds lists alone, and a penalty needs the scores of the whole catalogue."
        )
    if not np.isfinite(penalty) or (blend is not None and info.model != ProtoCf.name):
        raise TailscopeError("The penalty must be a number, and only a protocf run has a blend.")
    blend = info.settings.get("blend") if blend is None else blend
    chosen = {"penalty": float(penalty)} | ({} if blend is None else {"blend": float(blend)})
    changes: dict[str, Any] = {"penalty": chosen["penalty"]}
    if info.model == ProtoCf.name:
        changes = {"settings": ProtoCf(**info.settings | chosen).settings.model_dump()}
    label = f"{parent.label} + {', '.join(f'{name} {value:.3g}' for name, value in chosen.items())}"
    about = {"id": short_digest(parent.id, chosen), "label": label, "parent": parent.id, "created": datetime.now(UTC)}
    return info.model_copy(
        update=changes | about | {"validation_ndcg": None, "notes": [f"Re-ranked from {parent.label}."]}
    )


def rerank_run(parent: Run, info: RunInfo, folder: Path, progress: Progress) -> RunInfo:
    """It gets copies of the parameters, so it outlives its parent."""
    started, stage, arrays = time.perf_counter(), parent.dataset.test, read_arrays(parent.folder / run_files.TEST_FILE)
    model = model_class(info.model)(**info.settings).restore(parent.model().data, arrays)
    scorer = scorer_for_test(parent.dataset, model, info.penalty)
    lists = Ranker.for_stage(stage).lists(scorer, np.arange(stage.history.n_users), progress=progress)
    info = info.model_copy(update={"seconds": (info.seconds or 0) + time.perf_counter() - started})
    run_files.write_run(folder, parent.dataset, info, lists, arrays)
    if (parent.folder / run_files.VALIDATION_FILE).exists():
        shutil.copyfile(parent.folder / run_files.VALIDATION_FILE, folder / run_files.VALIDATION_FILE)
    return info


def validation_model(run: Run) -> "Model":
    """A run whose settings follow from rules never had a validation stage, so it gets one here."""
    stage, path = run.dataset.validation, run.folder / run_files.VALIDATION_FILE
    if not run.refit:
        return run.model()
    if path.exists():
        return model_class(run.info.model)(**run.info.settings).restore(stage.history, read_arrays(path))
    return model_like(run.info).fit(stage.history, Context(run.info.seed))


def _sweeps(run: Run) -> Iterator[tuple[float, list[float]]]:
    """A blend, which is NaN for a model without one, and the penalties to try under it."""
    scores = run.read_lists("scores", slice(min(2000, run.dataset.test.history.n_users)))
    unit = float(np.median(scores[:, 9] - scores[:, -1]) or np.abs(scores[:, 0]).mean() or 1)
    penalties = [float(f"{level * unit:.3g}") for level in _LEVELS]
    if run.info.model != ProtoCf.name:
        yield np.nan, penalties
        return
    own_blend, own_penalty = run.info.settings["blend"], run.info.settings["penalty"]
    for blend in sorted({*_BLENDS, own_blend}):
        around_own = sorted({0, *(float(f"{min(own_penalty, 0) + penalty:.3g}") for penalty in penalties), own_penalty})
        yield blend, around_own if blend == own_blend else penalties if blend == 0 else [0]


@lru_cache(maxsize=1)
def traced_stages(dataset: Dataset) -> dict[str, Stage]:
    """Each penalty takes a pass over every score, so a large stage keeps the targets of a fixed sample of its users."""

    def sampled(stage: Stage) -> Stage:
        if len(users := stage.evaluated_users) <= TRACED_USERS:
            return stage
        is_kept, targets = np.zeros(stage.targets.shape[0], dtype=bool), stage.targets
        is_kept[users[evenly_spaced(len(users), TRACED_USERS)]] = True
        return replace(stage, targets=with_entries(targets, is_kept[stage.target_users]))

    return {"validation": sampled(dataset.validation), "test": sampled(dataset.test)}


def is_sampled(dataset: Dataset) -> bool:
    return list(traced_stages(dataset).values()) != [dataset.validation, dataset.test]


def _ranks(stage: Stage, lists: np.ndarray) -> np.ndarray:
    rows = np.searchsorted(stage.evaluated_users, stage.target_users)
    return target_ranks(lists, rows, stage.targets.indices)


def trace_tradeoff(run: Run, progress: Progress) -> dict[str, np.ndarray]:
    """For each point: its blend and penalty, its targets' ranks in both stages, and what its test lists hold."""
    dataset, sweeps, points = run.dataset, list(_sweeps(run)), []
    stages = traced_stages(dataset)
    if not len(stages["validation"].evaluated_users):
        raise TailscopeError(
            f"No user of {dataset.name} has a history and a validation item, so nothing can be chosen."
        )
    progress(Update("Fitting on the training part", 0))
    models: list[Any] = [validation_model(run), run.model()]
    shown, passes = evenly_spaced(len(stages["test"].evaluated_users), SHOWN_USERS), count()

    def sweep(stage: Stage, scorer: Scorer, model: "Model", penalties: list[float]) -> np.ndarray:
        done = next(passes)

        def report(update: Update) -> None:
            progress(Update("Ranking under each penalty", (done + (update.share or 0)) / (2 * len(sweeps))))

        return lists_under_penalties(stage, scorer, penalties, stage.evaluated_users, K, model.data.popularity, report)

    for blend, penalties in sweeps:
        early, late = (model if np.isnan(blend) else model.blended(blend, 0) for model in models)
        both = (
            sweep(stages["validation"], early, early, penalties),
            sweep(stages["test"], scorer_for_test(dataset, late), late, penalties),
        )
        for penalty, validation, test in zip(penalties, *both, strict=True):
            points.append({
                "blend": np.float64(blend),
                "penalty": np.float64(penalty),
                "validation": _ranks(stages["validation"], validation),
                "test": _ranks(stages["test"], test),
                "places": exposure_counts(test, len(dataset.items)).astype(np.int32),
                "lists": test[shown],
            })  # fmt: skip
    return {name: np.stack([point[name] for point in points]) for name in points[0]}
