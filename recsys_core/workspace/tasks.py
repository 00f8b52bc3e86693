"""The kinds of job: how each is described, and what a worker does for it."""

from collections.abc import Callable
from typing import Any

from recsys_core.embeddings.projections import METHOD_NAMES, warm_up_umap
from recsys_core.evaluation.buckets import Buckets
from recsys_core.progress import Progress, Update
from recsys_core.workspace.jobs import Job, Priority, Queue
from recsys_core.workspace.run import Run
from recsys_core.workspace.run_files import Tuning, default_buckets
from recsys_core.workspace.storage import short_digest
from recsys_core.workspace.workspace import Workspace

WARM_UP = Job(id="warm-up", lane="compiler", task="warm_up", label="Preparing UMAP", priority=Priority.BACKGROUND)


def training_job(
    dataset: str,
    model: str,
    label: str,
    settings: dict[str, Any],
    seed: int = 0,
    priority: Priority = Priority.ASKED_FOR,
    tuning: Tuning | None = None,
) -> Job:
    arguments = {
        "dataset": dataset,
        "model": model,
        "settings": settings,
        "seed": seed,
        "tuning": tuning and tuning.model_dump(),
    }
    about: dict[str, Any] = {"label": label, "dataset": dataset, "priority": priority}
    return Job(id=short_digest(arguments), lane="trainer", task="train", arguments=arguments, **about)


def rescoring_job(run: Run, buckets: Buckets, priority: Priority = Priority.ASKED_FOR) -> Job:
    arguments = {"run": run.id, "edges": list(buckets.edges)}
    about: dict[str, Any] = {"label": f"{run.label} within buckets", "dataset": run.info.dataset, "priority": priority}
    return Job(id=short_digest(arguments), lane="scorer", task="rescore", arguments=arguments, **about)


def measuring_job(run: Run, measure: str) -> Job:
    arguments = {"run": run.id, "measure": measure}
    about: dict[str, Any] = {"label": f"Measuring {run.label}", "dataset": run.info.dataset}
    return Job(id=short_digest(arguments), lane="scorer", task="measure", arguments=arguments, **about)


def map_job(run: Run, method: str) -> Job:
    arguments = {"run": run.id, "method": method}
    about: dict[str, Any] = {"label": f"{METHOD_NAMES[method]} of {run.label}", "dataset": run.info.dataset}
    after = WARM_UP.id if method == "umap" else ""
    return Job(id=short_digest(arguments), lane="projector", task="map", arguments=arguments, after=after, **about)


def _train(
    workspace: Workspace,
    progress: Progress,
    dataset: str,
    model: str,
    settings: dict[str, Any],
    seed: int,
    tuning: dict[str, Any] | None,
) -> None:
    run = workspace.train(dataset, model, seed, progress, Tuning(**tuning) if tuning else None, **settings)
    Queue(workspace.home).submit(rescoring_job(run, default_buckets(run.dataset), Priority.BACKGROUND))


def _rescore(workspace: Workspace, progress: Progress, run: str, edges: list[int]) -> None:
    workspace.run(run).within_ranks(Buckets(tuple(edges)), progress)


def _measure(workspace: Workspace, progress: Progress, run: str, measure: str) -> None:
    from recsys_core.workspace.study_results import take_measure

    take_measure(workspace.run(run), measure)


def _map(workspace: Workspace, progress: Progress, run: str, method: str) -> None:
    progress(Update("Laying out the map"))
    workspace.run(run).map(method)


def _warm_up(workspace: Workspace, progress: Progress) -> None:
    progress(Update("Compiling, once for each installation"))
    warm_up_umap()


TASKS: dict[str, Callable[..., None]] = {
    "train": _train,
    "rescore": _rescore,
    "measure": _measure,
    "map": _map,
    "warm_up": _warm_up,
}
