"""Experiments that refit or rescore a run: cold start, sampled data, candidates and indexes. Each table is stored."""

import time
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from recsys_core.errors import TailscopeError
from recsys_core.evaluation.exposure import evenly_spaced
from recsys_core.evaluation.intervals import share_interval
from recsys_core.evaluation.metrics import per_owner, target_ranks
from recsys_core.evaluation.reach import Reach
from recsys_core.evaluation.scoring import shortlist_recall, validator
from recsys_core.models.base import Model
from recsys_core.models.cml import Cml
from recsys_core.models.protocf import ProtoCf
from recsys_core.models.tfidf import TfIdf
from recsys_core.models.two_stage import TwoStage
from recsys_core.models.vectors import VectorModel
from recsys_core.practice.cold_start import ARRIVALS, NewItems, NewUsers
from recsys_core.practice.search import compare_indexes
from recsys_core.progress import Progress, Update, silent
from recsys_core.ranking.top_k import Ranker
from recsys_core.registry import model_class
from recsys_core.training.context import Context
from recsys_core.workspace.fitting import expected_cost, model_like, obstacle, scorer_for_test
from recsys_core.workspace.run import Run
from recsys_core.workspace.storage import opening, replacing

THE_RUN = "This run"
_SHARES = (0.1, 0.25, 0.5, 1.0)
_CANDIDATES = (20, 50, 100, 200, 400, 800)
_MOST_USERS = 4_000
_FEATURE_WEIGHT = 10
Rows = Iterator[dict[str, Any]]


def _fitting(name: str, progress: Progress) -> Progress:
    return lambda update: progress(Update(f"Fitting {name}: {update.message}", update.share))


def _refit(run: Run, progress: Progress) -> Callable[[Any], Model]:
    context = Context(run.info.seed, _fitting(run.label, progress))
    return lambda data: model_like(run.info).fit(data, context)


def _has_content(run: Run) -> bool:
    return not obstacle(run.dataset, TfIdf())


def _by_arrivals(method: str, values: np.ndarray) -> Rows:
    for arrivals, sample in zip(ARRIVALS, values, strict=True):
        yield {"method": method, "arrivals": arrivals, **share_interval(sample)._asdict(), "n": len(sample)}


def _new_users(run: Run, progress: Progress) -> Rows:
    hidden = NewUsers(run.dataset)
    yield from _by_arrivals("Popular with everyone", hidden.by_popularity(False))
    if run.dataset.segments:
        yield from _by_arrivals(f"Popular in their {run.dataset.segments[0]}", hidden.by_popularity(True))
    yield from _by_arrivals(THE_RUN, hidden.by_model(_refit(run, progress)))
    if _has_content(run):
        yield from _by_arrivals("Content matching", hidden.by_model(TfIdf().fit))


def _new_items(run: Run, progress: Progress) -> Rows:
    hidden, fit = NewItems(run.dataset), _refit(run, progress)

    def rival(model: Any) -> Any:
        stage = run.dataset.validation
        validate = validator(stage) if len(stage.evaluated_users) else None
        return model.fit(hidden.rest, Context(run.info.seed, _fitting(model.name, progress), validate))

    yield from _by_arrivals("Chance", hidden.by_chance())
    yield from _by_arrivals(f"{THE_RUN}, refitted", hidden.by_refitting(fit))
    yield from _by_arrivals("ProtoCF", hidden.by_prototypes(rival(ProtoCf(blend=1, penalty=0))))
    if _has_content(run):
        yield from _by_arrivals(f"{THE_RUN}, 3 nearest by attributes", hidden.by_neighbours(fit(hidden.rest)))
        yield from _by_arrivals("Content matching", hidden.by_content(rival(TfIdf())))
        yield from _by_arrivals("CML's feature network", hidden.by_content(rival(Cml(features=_FEATURE_WEIGHT))))


def _accuracy(run: Run, model: Model) -> dict[str, float]:
    """NDCG@20 on a fixed sample of test users, and the milliseconds that each took."""
    stage = run.dataset.test
    users = stage.evaluated_users[evenly_spaced(len(stage.evaluated_users), _MOST_USERS)]
    started, targets = time.perf_counter(), stage.targets[users].tocoo()
    lists = Ranker.for_stage(stage).lists(scorer_for_test(run.dataset, model, run.info.penalty), users, 20).items
    milliseconds = 1e3 * (time.perf_counter() - started) / max(len(users), 1)
    values = per_owner("ndcg", targets.row, target_ranks(lists, targets.row, targets.col), 20)
    return share_interval(values)._asdict() | {"milliseconds": milliseconds}


def _sampling(run: Run, progress: Progress) -> Rows:
    data, fit = run.model().data, _refit(run, progress)
    for n, share in enumerate([_SHARES[0], *_SHARES]):
        sample, started = data.thinned(1 - share, np.random.default_rng(0)), time.perf_counter()
        model = fit(sample)
        # The first fit only warms the process up.
        if n:
            yield {
                "share": len(sample.item) / len(data.item),
                "seconds": time.perf_counter() - started,
                **_accuracy(run, model),
            }


def _candidates(run: Run, progress: Progress) -> Rows:
    model: Any = copy(run.model())
    _accuracy(run, model)
    for n, candidates in enumerate(_CANDIDATES):
        progress(Update(f"{candidates} candidates", n / len(_CANDIDATES)))
        model.settings = model.settings.model_copy(update={"candidates": candidates})
        let_through = shortlist_recall(run.dataset.test, model.data.n_users, model.shortlist)
        yield {"candidates": candidates, "let_through": let_through, **_accuracy(run, model)}


def _indexes(run: Run, progress: Progress) -> Rows:
    model: Any = run.model()
    queries, items = model.weighted(model.user_vectors[evenly_spaced(model.data.n_users, 500)]), model.item_vectors
    if model.item_bias is not None:
        queries, items = np.column_stack([queries, np.ones(len(queries))]), np.column_stack([items, model.item_bias])
    for row in compare_indexes(queries, items):
        yield dict(zip(("index", "probes", "recall", "milliseconds", "bytes"), row, strict=True))


@dataclass(frozen=True)
class Experiment:
    rows: Callable[[Run, Progress], Rows]
    fits: float
    """Of the run's own model, roughly."""
    needs: type = Model
    """What the run's model must be."""
    lacking: str = ""


EXPERIMENTS = {
    "new-users": Experiment(_new_users, 1),
    "new-items": Experiment(_new_items, 5),
    "sampling": Experiment(_sampling, 3),
    "candidates": Experiment(_candidates, 0.2, TwoStage, "has no first stage. A two-stage run has"),
    "indexes": Experiment(_indexes, 0, VectorModel, "does not score by a dot product, so no vector index can serve it"),
}


def experiment_obstacle(run: Run, name: str) -> str:
    """Why the experiment cannot be made on this run, or ""."""
    if name not in EXPERIMENTS:
        return f"There is no experiment called {name!r}. Choose from {', '.join(EXPERIMENTS)}."
    if run.info.penalty and name in ("new-users", "new-items", "indexes"):
        return f"This measures a model with no penalty. Choose the run that {run.label} came from."
    if name in ("sampling", "candidates") and not len(run.dataset.test.evaluated_users):
        return Reach.of(run.dataset.test).warnings[0]
    if not run.can_score:
        return f"{run.label} holds lists, but no model that can be fitted or asked again."
    return (
        ""
        if issubclass(model_class(run.info.model), EXPERIMENTS[name].needs)
        else f"{run.label} {EXPERIMENTS[name].lacking}."
    )


def expected_seconds(run: Run, name: str) -> float:
    rivals = [ProtoCf(), Cml()] if name == "new-items" else []
    own = expected_cost(run.dataset, model_like(run.info)).seconds
    return 2 + EXPERIMENTS[name].fits * own + sum(expected_cost(run.dataset, rival).seconds / 2 for rival in rivals)


def is_done(run: Run, name: str) -> bool:
    return (run.folder / f"{name}.parquet").exists()


def experiment(run: Run, name: str, progress: Progress = silent) -> pd.DataFrame:
    if reason := experiment_obstacle(run, name):
        raise TailscopeError(reason)
    path = run.folder / f"{name}.parquet"
    if not path.exists():
        table = pd.DataFrame(EXPERIMENTS[name].rows(run, progress))
        with replacing(path) as draft:
            table.to_parquet(draft)
    with opening(path):
        return pd.read_parquet(path)
