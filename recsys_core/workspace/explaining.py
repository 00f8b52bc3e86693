"""Explanations of stored runs, in the user's own ids."""

import numpy as np
from pydantic import BaseModel

from recsys_core.datasets.interactions import row_items
from recsys_core.errors import TailscopeError
from recsys_core.workspace.run import Run


class Contribution(BaseModel):
    item: str
    title: str
    value: float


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


def explain(run: Run, user: int, item: int) -> Explanation:
    from recsys_core.explanations import why

    dataset, row = run.dataset, slice(user, user + 1)
    title = dataset.titles.iloc[item]
    places = np.flatnonzero(run.read_lists("items", row)[0] == item)
    fallback = bool(len(places) and places[0] >= run.read_lists("own", row)[0])
    listed_score = float(run.read_lists("scores", row)[0, places[0]]) if len(places) else None
    attribution = None
    if run.can_score and user < run.model().data.n_users and item < run.model().data.n_items:
        attribution = why.attribute(run.model(), user, item)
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
    )
