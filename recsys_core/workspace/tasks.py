"""The kinds of job: how each is described, and what a worker does for it."""

from collections.abc import Callable
from typing import Any

from recsys_core.embeddings.projections import METHOD_NAMES, warm_up_umap
from recsys_core.evaluation.buckets import Buckets
from recsys_core.progress import Progress, Update
from recsys_core.workspace.jobs import Job, Lane, Priority, Queue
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
    run: str = "",
) -> Job:
    arguments = {
        "dataset": dataset,
        "model": model,
        "settings": settings,
        "seed": seed,
        "tuning": tuning and tuning.model_dump(),
    }
    about: dict[str, Any] = {"label": label, "dataset": dataset, "priority": priority, "makes": run}
    return Job(id=short_digest(arguments), lane="trainer", task="train", arguments=arguments, **about)


def _run_job(run: Run, task: str, label: str, lane: Lane = "scorer", **arguments: Any) -> Job:
    arguments["run"] = run.id
    return Job(
        id=short_digest(task, arguments),
        lane=lane,
        task=task,
        arguments=arguments,
        label=label,
        dataset=run.info.dataset,
    )


def rescoring_job(run: Run, buckets: Buckets, priority: Priority = Priority.ASKED_FOR) -> Job:
    job = _run_job(run, "rescore", f"{run.label} within buckets", edges=list(buckets.edges))
    return job.model_copy(update={"priority": priority})


def measuring_job(run: Run, measure: str) -> Job:
    return _run_job(run, "measure", f"Measuring {run.label}", measure=measure)


def tracing_job(run: Run) -> Job:
    return _run_job(run, "trace", f"The trade-off of {run.label}")


def deletion_job(run: Run) -> Job:
    return _run_job(run, "delete", f"The deletion test of {run.label}")


def vectors_job(run: Run) -> Job:
    return _run_job(run, "vectors", f"Vectors from the weights of {run.label}", "projector")


def reranking_job(run: Run, penalty: float, blend: float | None) -> Job:
    from recsys_core.workspace.reranking import plan_reranked

    return _run_job(run, "rerank", plan_reranked(run, penalty, blend).label, "trainer", penalty=penalty, blend=blend)


def diversifying_job(run: Run, rules: dict[str, Any]) -> Job:
    return _run_job(run, "diversify", f"{run.label} with more variety", "trainer", rules=rules)


def experiment_job(run: Run, name: str) -> Job:
    # FAISS and torch each bring an OpenMP, and the projector is the process without torch.
    return _run_job(
        run,
        "experiment",
        f"The {name} experiment on {run.label}",
        "projector" if name == "indexes" else "trainer",
        name=name,
    )


def publishing_job(run: Run, suffix: str, k: int) -> Job:
    return _run_job(run, "publish", f"Publishing {run.label}", "trainer", suffix=suffix, k=k)


def map_job(run: Run, method: str, kind: str = "item") -> Job:
    job = _run_job(run, "map", f"{METHOD_NAMES[method]} of {run.label}", "projector", method=method, kind=kind)
    return job.model_copy(update={"after": WARM_UP.id if method == "umap" else ""})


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
    stored = workspace.run(run)
    stored.within_ranks(Buckets(tuple(edges)), progress)
    stored.store_exposure()


def _measure(workspace: Workspace, progress: Progress, run: str, measure: str) -> None:
    from recsys_core.workspace.study_results import take_measure

    take_measure(workspace.run(run), measure)


def _trace(workspace: Workspace, progress: Progress, run: str) -> None:
    from recsys_core.workspace.tradeoff import traced

    traced(workspace.run(run), progress)


def _rerank(workspace: Workspace, progress: Progress, run: str, penalty: float, blend: float | None) -> None:
    workspace.rerank(run, penalty, blend, progress)


def _delete(workspace: Workspace, progress: Progress, run: str) -> None:
    from recsys_core.workspace.what_if import flips

    flips(workspace.run(run), progress)


def _vectors(workspace: Workspace, progress: Progress, run: str) -> None:
    workspace.run(run).vectors()


def _publish(workspace: Workspace, progress: Progress, run: str, suffix: str, k: int) -> None:
    from recsys_core.workspace.publishing import publish_bundle

    publish_bundle(workspace.run(run), suffix, k, progress)


def _map(workspace: Workspace, progress: Progress, run: str, method: str, kind: str = "item") -> None:
    progress(Update("Laying out the map"))
    workspace.run(run).map(method, kind, progress)


def _warm_up(workspace: Workspace, progress: Progress) -> None:
    progress(Update("Compiling, once for each installation"))
    warm_up_umap()


TASKS: dict[str, Callable[..., object]] = {
    "train": _train,
    "rescore": _rescore,
    "measure": _measure,
    "trace": _trace,
    "rerank": _rerank,
    "delete": _delete,
    "vectors": _vectors,
    "diversify": lambda workspace, progress, run, rules: workspace.diversify(run, **rules),
    "experiment": lambda workspace, progress, run, name: workspace.run(run).experiment(name, progress),
    "publish": _publish,
    "map": _map,
    "warm_up": _warm_up,
}
