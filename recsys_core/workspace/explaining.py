"""Explanations of stored runs, in the user's own ids."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel

from recsys_core.datasets.interactions import row_items
from recsys_core.errors import TailscopeError
from recsys_core.workspace.run import Run

if TYPE_CHECKING:
    from recsys_core.models.base import Particulars

_MOST_DETAILS, _FLOW_SOURCES = 8, 3


class Contribution(BaseModel):
    item: str
    title: str
    value: float


class Details(BaseModel):
    heading: str
    unit: str
    rows: list[tuple[str, float]]


class Explanation(BaseModel):
    kind: str
    """"exact": the contributions and the remainder add up to the score. "similarity": they are cosines or distances.
    "occlusion": each is the fall in the item's log-probability when that history item is left out."""
    measure: str
    """What the values are: "share", "drop", "cosine" or "distance"."""
    sentence: str
    score: float
    remainder: float
    remainder_means: str
    rank: int | None
    """In the stored list, if the item is there."""
    fallback: bool
    contributions: list[Contribution]
    particulars: Details | None = None
    """What else the method can say: shared keywords, similar users, a path, or its parts' shares."""


def explain(run: Run, user: int, item: int, with_particulars: bool = True) -> Explanation:
    from recsys_core.explanations import why
    from recsys_core.ranking.penalty import popularity_offsets

    dataset, row = run.dataset, slice(user, user + 1)
    title = dataset.titles.iloc[item]
    places = np.flatnonzero(run.read_lists("items", row)[0] == item)
    fallback = bool(len(places) and places[0] >= run.read_lists("own", row)[0])
    listed_score = float(run.read_lists("scores", row)[0, places[0]]) if len(places) else None
    attribution, particulars = None, None
    if run.can_score and user < run.model().data.n_users and item < run.model().data.n_items:
        attribution = why.attribute(run.model(), user, item)
        particulars = run.model().particulars(user, item) if with_particulars else None
        if attribution and run.info.penalty:
            attribution = why.penalised(
                attribution, popularity_offsets(run.model().data.popularity[item], run.info.penalty)
            )
    elif fallback:
        attribution = why.Attribution("exact", 0.0, 0.0, np.zeros(0, dtype=int), np.zeros(0))
    elif run.can_score:
        raise TailscopeError(
            f"{run.label} was fitted before it could see both this user and {title}, so it has no score."
        )
    elif run.info.has_vectors:
        if listed_score is None:
            raise TailscopeError(f"{title} is not in this user's list, and {run.label} cannot score again.")
        history = row_items(dataset.test.history.matrix, user)
        attribution = why.by_similarity(run.points(), run.info.geometry, history, item, listed_score)
    if attribution is None:
        raise TailscopeError(f"{run.label} holds lists alone. With item vectors it could show similar history items.")
    ids, titles = dataset.items["id"].iloc[attribution.items], dataset.titles.iloc[attribution.items].tolist()
    return Explanation(
        kind=attribution.kind,
        measure={"exact": "share", "occlusion": "drop"}.get(attribution.kind, run.info.geometry),
        sentence=why.sentence(attribution, title, titles, fallback),
        score=attribution.score,
        remainder=attribution.remainder,
        remainder_means=attribution.remainder_means,
        rank=int(places[0]) + 1 if len(places) else None,
        fallback=fallback,
        contributions=[
            Contribution(item=id, title=name, value=value)
            for id, name, value in zip(ids, titles, attribution.values.tolist(), strict=True)
        ],
        particulars=_details(run, particulars) if particulars and len(particulars.values) else None,
    )


def _details(run: Run, particulars: "Particulars") -> Details:
    name: Callable[[Any], str] = {
        "words": str,
        "users": lambda user: f"User {run.dataset.users['id'].iloc[user]}",
        "paths": lambda path: " → ".join(run.dataset.titles.iloc[path]),
    }[particulars.of]
    order = np.argsort(-np.abs(particulars.values), kind="stable")[:_MOST_DETAILS]
    rows = [(name(particulars.labels[n]), float(particulars.values[n])) for n in order]
    return Details(heading=particulars.heading, unit=particulars.unit, rows=rows)


def flow(run: Run, user: str, k: int) -> list[tuple[Contribution, Contribution]]:
    """From the few history items behind each listed item, with their shares of those few, to that item and its rank."""
    index = run.dataset.user_with_history(user)
    links, row = [], slice(index, index + 1)
    for rank, item in enumerate(run.read_lists("items", row)[0, : min(k, run.read_lists("own", row)[0])].tolist(), 1):
        if item < 0:
            continue
        explanation = explain(run, index, item, with_particulars=False)
        cited = [part for part in explanation.contributions[:_FLOW_SOURCES] if part.value > 0]
        weights = [1 / part.value if explanation.measure == "distance" else part.value for part in cited]
        listed = Contribution(item=run.dataset.items["id"].iloc[item], title=run.dataset.titles.iloc[item], value=rank)
        links += [
            (part.model_copy(update={"value": weight / sum(weights)}), listed)
            for part, weight in zip(cited, weights, strict=True)
        ]
    return links
