"""Re-ranking for variety: maximal marginal relevance, caps per category, and no near-duplicates."""

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from scipy import sparse

from recsys_core.kernels import dot, kernel
from recsys_core.parallel import blocks, spread
from recsys_core.ranking.lists import Lists

_OPEN, _BARRED, _TAKEN = 0, 1, 2


class Diversity(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    relevance: float = Field(1.0, ge=0, le=1)
    """MMR's weight on the model's score. The rest is on being unlike the items above; 1 keeps the order."""
    cap: int | None = Field(None, ge=1)
    """The most items of one category."""
    duplicates: float | None = Field(None, gt=0, le=1)
    """The cosine from which an item is a near-duplicate of one above it."""
    k: int = Field(20, ge=1, le=100)
    """How many places the rules govern. An item that breaks one comes in only when no other is left."""

    @property
    def label(self) -> str:
        rules = {
            "MMR": self.relevance if self.relevance < 1 else None,
            "cap": self.cap,
            "duplicate limit": self.duplicates,
        }
        return ", ".join(f"{name} {value:g}" for name, value in rules.items() if value is not None) or "no rule"


def diversify(
    lists: Lists, rules: Diversity, likeness: np.ndarray, content: sparse.csr_array, categories: sparse.csr_array
) -> Lists:
    """Reorders each list's own items. MMR compares unit rows of `likeness`, and duplicates those of `content`."""
    order = np.tile(np.arange(lists.items.shape[1]), (len(lists.items), 1))
    about = (
        likeness,
        content.indptr,
        content.indices,
        content.data,
        content.shape[1],
        categories.indptr,
        categories.indices,
        categories.shape[1],
    )
    limits = (rules.k, float(rules.relevance), rules.cap or 0, float(rules.duplicates or 0))
    spread(
        lambda rows: _pick(order[rows], lists.items[rows], lists.scores[rows], lists.own[rows], *about, *limits),
        blocks(len(order), 512),
    )
    items, scores = (np.take_along_axis(table, order, axis=1) for table in (lists.items, lists.scores))
    return Lists(items, scores, lists.own)


@kernel
def _pick(
    order: np.ndarray,
    items: np.ndarray,
    scores: np.ndarray,
    own: np.ndarray,
    likeness: np.ndarray,
    term_starts: np.ndarray,
    terms: np.ndarray,
    term_weights: np.ndarray,
    n_terms: int,
    label_starts: np.ndarray,
    labels: np.ndarray,
    n_labels: int,
    k: int,
    relevance: float,
    cap: int,
    duplicates: float,
) -> None:
    held, picked_terms = np.zeros(n_labels, dtype=np.int32), np.zeros(n_terms, dtype=np.float32)
    nearest, state = np.zeros(items.shape[1], dtype=np.float32), np.zeros(items.shape[1], dtype=np.int32)
    for row in range(len(items)):
        pool, n = items[row], own[row]
        lowest, highest = scores[row, 0], scores[row, 0]
        for other in range(n):
            lowest, highest = min(lowest, scores[row, other]), max(highest, scores[row, other])
            nearest[other], state[other] = 0, _OPEN
        for place in range(min(n, k)):
            best, most = 0, -np.inf
            for other in range(n):
                # Among barred items the original order holds.
                value = -2.0 - other - n * (state[other] == _BARRED)
                if state[other] == _OPEN and place > 0 and relevance < 1:
                    gain = (scores[row, other] - lowest) / max(highest - lowest, 1e-30)
                    value = relevance * gain - (1 - relevance) * nearest[other]
                if state[other] != _TAKEN and value > most:
                    best, most = other, value
            order[row, place], state[best], item = best, _TAKEN, pool[best]
            if place >= k - 1:
                continue
            for entry in range(term_starts[item], term_starts[item + 1]):
                picked_terms[terms[entry]] = term_weights[entry]
            for entry in range(label_starts[item], label_starts[item + 1]):
                held[labels[entry]] += 1
            for other in range(n):
                rival, cosine, is_capped = pool[other], 0.0, False
                if state[other] != _OPEN:
                    continue
                if relevance < 1:
                    nearest[other] = max(nearest[other], dot(likeness[item], likeness[rival]))
                for entry in range(term_starts[rival], term_starts[rival + 1] if duplicates else 0):
                    cosine += picked_terms[terms[entry]] * term_weights[entry]
                for entry in range(label_starts[rival], label_starts[rival + 1] if cap else 0):
                    is_capped |= held[labels[entry]] >= cap
                if is_capped or 0 < duplicates <= cosine + 1e-6:
                    state[other] = _BARRED
            for entry in range(term_starts[item], term_starts[item + 1]):
                picked_terms[terms[entry]] = 0
        place = min(n, k)
        for other in range(n):
            if state[other] != _TAKEN:
                order[row, place], place = other, place + 1
            for entry in range(label_starts[pool[other]], label_starts[pool[other] + 1]):
                held[labels[entry]] = 0
