"""The training job: from a dataset and a model to a folder of run files. It knows nothing of the workspace."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from recsys_core.datasets.dataset import Dataset
from recsys_core.datasets.interactions import Interactions
from recsys_core.embeddings.geometry import alignment, uniformity
from recsys_core.errors import TailscopeError
from recsys_core.evaluation.scoring import ranks_within_buckets, rating_error, shortlist_recall, validator
from recsys_core.evaluation.tradeoff import recall_measure
from recsys_core.models.base import Cost, Model, Need, Size
from recsys_core.models.terms import CONTENT
from recsys_core.parallel import THREADS
from recsys_core.progress import Point, Progress, Update
from recsys_core.ranking.lists import LIST_LENGTH
from recsys_core.ranking.penalty import penalised
from recsys_core.ranking.scorers import EarlierScorer
from recsys_core.ranking.top_k import Ranker, Scorer
from recsys_core.registry import MODELS
from recsys_core.text import listed, percent, size
from recsys_core.training.context import Context
from recsys_core.workspace import run_files
from recsys_core.workspace.run_files import RunInfo, Tuning
from recsys_core.workspace.storage import short_digest, write_arrays

_LIBRARY_BYTES = 3.5e8
_NEEDS: dict[Need, tuple[str, Callable[[Dataset], bool]]] = {
    "times": ("times that can be compared between users", lambda dataset: dataset.has_times),
    "order": ("times, or a log in time order", lambda dataset: dataset.info.clock is not None),
    "repeats": ("a dataset in repeat mode", lambda dataset: dataset.info.recipe.repeats),
    "ratings": ("ratings", lambda dataset: dataset.test.history.rating is not None),
    "content": (
        "item titles, texts, categories or tags",
        lambda dataset: any(name in dataset.items for name in CONTENT),
    ),
}


def is_built_in(model: Model) -> bool:
    return MODELS.get(getattr(model, "name", "")) is type(model)


def plan_run(dataset: Dataset, model: Model, seed: int, tuning: Tuning | None = None) -> RunInfo:
    if not 0 <= seed < 2**32:
        raise TailscopeError(f"The seed must be from 0 to {2**32 - 1}, not {seed}.")
    name = vars(type(model)).get("name", type(model).__name__)
    changed = model.requested.held() if tuning else model.requested.changed()
    details = [str(changed[key]) for key in model.named_by if key in changed]
    details += [f"{key}={_short(value)}" for key, value in changed.items() if key not in model.named_by]
    details += [f"seed {seed}"] * bool(seed)
    searched = [tuning.model_dump()] if tuning else []
    details += ["tuned" if tuning.target == "overall" else "tuned for the tail"] if tuning else []
    return RunInfo(
        id=short_digest(dataset.name, dataset.info.digest, name, model.version, changed, seed, *searched),
        label=f"{name} ({', '.join(details)})" if details else name,
        dataset=dataset.name,
        dataset_digest=dataset.info.digest,
        origin="built-in" if is_built_in(model) else "own class",
        model=name,
        version=model.version,
        changed=changed,
        seed=seed,
        geometry=model.geometry,
        tuning=tuning,
    )


def _short(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value).lower()


@lru_cache(maxsize=1)
def _size(history: Interactions) -> Size:
    meetings = (float(np.square(counts, dtype=float).sum()) for counts in (history.activity, history.popularity))
    return Size(history.n_users, history.n_items, history.matrix.nnz, *meetings)


def expected_cost(dataset: Dataset, model: Model) -> Cost:
    history = dataset.test.history
    cost = model.cost(_size(history))
    # More cores help less and less. The process also holds its libraries, the dataset and the lists.
    speed = (min(THREADS, 16) / 2) ** 0.75
    held = _LIBRARY_BYTES + 60 * dataset.info.events + 8 * LIST_LENGTH * history.n_users
    return Cost(cost.seconds / speed, cost.bytes + held, cost.refusal)


def obstacle(dataset: Dataset, model: Model) -> str:
    """Why the model cannot be trained on this dataset, or ""."""
    for need in (model.needs,) if isinstance(model.needs, str) else model.needs or ():
        if not _NEEDS[need][1](dataset):
            return f"It needs {_NEEDS[need][0]}."
    cost, memory = expected_cost(dataset, model), psutil.virtual_memory().total
    if cost.bytes > 0.8 * memory and not cost.refusal:
        return f"It needs about {size(cost.bytes)} of memory, and this machine has {size(memory)}."
    return cost.refusal


def check_trainable(dataset: Dataset, model: Model) -> None:
    model.check()
    if reason := obstacle(dataset, model):
        able = [name for name, other in MODELS.items() if not obstacle(dataset, other())]
        name = getattr(model, "name", type(model).__name__)
        raise TailscopeError(f"{name} cannot be trained on {dataset.name}. {reason} These can: {listed(able)}.")


def model_like(info: RunInfo) -> Model:
    """A stored run's model, to fit on other data. What a rule gave is left to the rule again; all else is kept."""
    kind = MODELS[info.model]
    fields, chosen = kind.settings_class.model_fields, {*info.changed, *kind.validated}
    ruled = {name for name in info.settings if fields[name].default is None and name not in chosen and not info.tuning}
    return kind(**{name: value for name, value in info.settings.items() if name not in ruled})


def scorer_for_test(dataset: Dataset, model: Model, penalty: float = 0) -> Scorer:
    scorer = penalised(model, model.data.popularity, penalty)
    return scorer if model.data is dataset.test.history else EarlierScorer(scorer, model.data.n_users)


def _shortlist_notes(dataset: Dataset, model: Model) -> list[str]:
    if (
        not hasattr(model, "shortlist")
        or (recall := shortlist_recall(dataset.test, model.data.n_users, model.shortlist)) is None
    ):
        return []
    return [
        f"Stage one lets through {percent(recall)} of a user's test items, which is the most recall that "
        "stage two can reach."
    ]


def _with_geometry(point: Point, model: Any) -> Point:
    """The model's vectors are those that were just validated."""
    users, items = model.user_vectors, model.item_vectors
    spread = (uniformity(users) + uniformity(items)) / 2
    return replace(point, alignment=alignment(users, items, model.data.matrix), uniformity=spread)


def fit_run(dataset: Dataset, model: Model, info: RunInfo, folder: Path, progress: Progress) -> RunInfo:
    """Fit the validation stage if something must be chosen, then the test stage, and rank."""
    curve: list[Point] = []

    def reporter(stage: str, start: float, end: float) -> Progress:
        def report(update: Update) -> None:
            point = update.point and replace(update.point, stage=stage)
            if point and point.validation is not None and model.traces_geometry:
                point = _with_geometry(point, model)
            curve.extend([point] if point else [])
            message = stage if update.message == stage else f"{stage}: {update.message}"
            progress(Update(message, start + (end - start) * (update.share or 0), point))

        progress(Update(stage, start))
        return report

    started, requested = time.perf_counter(), model.requested
    validation_arrays, validation_ndcg, halfway = None, None, 0.0
    if model.needs_validation or info.tuning or not requested.refit:
        stage, halfway = dataset.validation, 0.55 if requested.refit else 0.9
        validate = validator(stage) if len(stage.evaluated_users) else None
        recalls = recall_measure(stage) if validate else None
        model.fit(stage.history, Context(info.seed, reporter("Validation fit", 0, halfway), validate, recalls))
        validation_ndcg = validate(model) if validate else None
        validation_arrays = model.arrays() if requested.refit else None
    if requested.refit:
        chosen = {name: getattr(model.settings, name) for name in model.validated}
        model.requested = requested.model_copy(update=chosen if halfway else {})
        try:
            model.fit(dataset.test.history, Context(info.seed, reporter("Final fit", halfway, 0.9)))
        finally:
            model.requested = requested
    stage, scorer = dataset.test, scorer_for_test(dataset, model)
    lists = Ranker.for_stage(stage).lists(
        scorer, np.arange(stage.history.n_users), progress=reporter("Ranking", 0.9, 1)
    )
    seconds, arrays = time.perf_counter() - started, model.arrays()
    notes = model.notes() + _shortlist_notes(dataset, model)
    predict = getattr(model, "predict_ratings", None)
    results: dict[str, Any] = {
        "seconds": seconds,
        "validation_ndcg": validation_ndcg,
        "curve": curve,
        "notes": notes,
    }
    results |= {
        "rmse": predict and rating_error(dataset, model.data, predict),
        "takes_queries": hasattr(model, "score_query"),
    }
    info = info.model_copy(
        update=results | {"settings": model.settings.model_dump(), "has_vectors": "item_vectors" in arrays}
    )
    if info.origin == "own class":
        # Its code may change under the same name, and no other process can load it to score again.
        info.id = short_digest(info.id, run_files.array_digest(lists.items, lists.scores))
        buckets = run_files.default_buckets(dataset)
        write_arrays(folder / run_files.within_file(buckets), {"ranks": ranks_within_buckets(stage, scorer, buckets)})
    if validation_arrays is not None:
        write_arrays(folder / run_files.VALIDATION_FILE, validation_arrays)
    run_files.write_run(folder, dataset, info, lists, arrays)
    return info
