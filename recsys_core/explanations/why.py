"""The history items behind one score. A mere likeness never says "because"."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import sparse

from recsys_core.datasets.interactions import row_items
from recsys_core.embeddings.neighbours import by_nearness, place
from recsys_core.models.base import Model
from recsys_core.text import count, listed

Kind = Literal["exact", "occlusion", "similarity"]


@dataclass(frozen=True)
class Attribution:
    kind: Kind
    score: float
    remainder: float
    """The part of the score that no history item accounts for."""
    items: np.ndarray
    values: np.ndarray
    """Strongest first. Shares of the score, drops in log-probability when left out, or cosines or distances."""
    remainder_means: str = ""


def attribute(model: Model, user: int, item: int) -> Attribution | None:
    """None if the model has neither exact contributions nor item vectors."""
    scores = model.score(np.array([user]))
    score = float(scores[0, item] if sparse.issparse(scores) else np.ravel(scores)[item])
    history = row_items(model.data.matrix, user)
    values = model.contributions(user, item)
    if values is None and (drops := model.occlusions(user, item)) is not None:
        order = np.argsort(-drops, kind="stable")
        return Attribution("occlusion", score, score, history[order], drops[order])
    if values is None:
        vectors = getattr(model, "item_vectors", None)
        return None if vectors is None else by_similarity(vectors, model.geometry, history, item, score)
    order = np.argsort(-values, kind="stable")
    return Attribution(
        "exact", score, score - float(values.sum()), history[order], values[order], model.remainder_means
    )


def penalised(attribution: Attribution, offset: np.ndarray) -> Attribution:
    means = ", and ".join(filter(None, [attribution.remainder_means, "the popularity penalty"]))
    score, remainder = attribution.score + float(offset), attribution.remainder + float(offset)
    return replace(attribution, score=score, remainder=remainder, remainder_means=means)


def by_similarity(item_vectors: np.ndarray, geometry: str, history: np.ndarray, item: int, score: float) -> Attribution:
    history = history[history != item]
    points = place(item_vectors[np.append(history, item)], geometry)
    order, values = by_nearness(points[:-1], points[-1], geometry)
    return Attribution("similarity", score, score, history[order], values)


def sentence(attribution: Attribution, title: str, history_titles: list[str], is_fallback: bool) -> str:
    """`history_titles` go with the first few of the attribution's items."""
    if is_fallback:
        return f"{title} is a fallback: the model ran out of items with evidence, so popular ones fill the list."
    cited = [name for name, value in zip(history_titles[:3], attribution.values, strict=False) if value > 0]
    if attribution.kind == "similarity":
        likeness = f"is similar to {listed(cited)} in" if cited else "is not similar to anything in"
        return f"{title} {likeness} this user's history. That is a likeness in the model's space, not a cause."
    if not len(attribution.items):
        return (
            f"{title} scores {attribution.score:,.5g}, for {attribution.remainder_means}. Nothing about this "
            "user counts."
        )
    if not cited and attribution.kind == "occlusion":
        return f"{title} would lose nothing without any one of this user's latest items."
    if not cited:
        return f"Nothing in this user's history speaks for {title}."
    if attribution.kind == "occlusion":
        return f"{title} would lose the most if this user had not had {listed(cited, 'or')}."
    others = int((attribution.values > 0).sum()) - len(cited)
    more = f", and less so {count(others, 'other item')}" if others else ""
    return f"{title} scores {attribution.score:.3g} because this user had {listed(cited)}{more}."
