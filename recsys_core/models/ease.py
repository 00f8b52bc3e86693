"""EASE, solved on the smaller side of the data.

With fewer users than items, Woodbury's identity gives the same weights from a users x users inverse K:
B = X' K X / d off the diagonal, with d_i = 1 - x_i' K x_i. No items x items matrix is then ever built.
"""

from typing import Self

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from recsys_core.datasets.interactions import Interactions
from recsys_core.errors import TailscopeError
from recsys_core.kernels import kernel
from recsys_core.models.base import Card, Cost, Size
from recsys_core.models.item_item import ItemItemModel
from recsys_core.models.links import both_ways, sparse_product, strongest_links
from recsys_core.models.settings import Settings, setting, use_values_setting
from recsys_core.parallel import blocks, spread
from recsys_core.progress import Update, silent
from recsys_core.training.context import Context

LARGEST_SIDE = 20_000


class EaseSettings(Settings):
    l2: float | None = setting(
        None, "Penalty on large weights. Auto: follows the items' popularity.", (0.01, 1e7), (5, 5000)
    )
    use_values: bool | None = use_values_setting()


class Ease(ItemItemModel):
    name = "ease"
    card = Card(
        family="Neighbours",
        idea="One ridge regression predicts each item from all the others, in closed form. Weights may be negative.",
        formula=r"P = (X^\top X + \lambda I)^{-1}, \quad s(u,i) = -\sum_{j \in H_u,\, j \ne i} P_{ji} / P_{ii}",
        paper="Steck, WWW 2019",
        departures="Solved over users when they are fewer than items, which gives the same scores.",
    )
    settings_class = EaseSettings
    settings: EaseSettings
    stored = ("inverse", "diagonal")
    inverse: np.ndarray
    diagonal: np.ndarray

    learnt_from: sparse.csr_array | None = None
    """The training matrix, in a copy whose users are others."""

    @property
    def training(self) -> sparse.csr_array:
        return self.history if self.learnt_from is None else self.learnt_from

    @property
    def over_users(self) -> bool:
        return bool(self.training.shape[0] < self.training.shape[1])

    def for_visitors(self, visitors: Interactions, user: int | None) -> Self:
        other = super().for_visitors(visitors, user)
        other.learnt_from = self.training
        return other

    def item_rows(self) -> sparse.csr_array:
        alone = sparse.eye_array(self.data.n_items, dtype=np.float32, format="csr")
        return both_ways(
            strongest_links(lambda items: self._score_rows(alone[items]), self.data.n_items, 100, silent, is_dense=True)
        )

    def learn(self, data: Interactions, context: Context) -> None:
        typical_popularity = np.average(data.popularity, weights=data.popularity)
        self.resolve(l2=float(f"{50 + 1.5 * typical_popularity:.2g}"))
        context.progress(Update("inverting"))
        by_item = self.history.T.tocsr()
        sides = (self.history, by_item) if self.over_users else (by_item, self.history)
        self.inverse = _regularised_inverse(*sides, float(self.settings.l2 or 0))
        if self.over_users:
            forms = spread(
                lambda items: _quadratic_forms(
                    items.start, items.stop, by_item.indptr, by_item.indices, by_item.data, self.inverse
                ),
                blocks(data.n_items, 256),
            )
            self.diagonal = np.maximum(1 - np.concatenate(forms), 1e-6)
        else:
            self.diagonal = -self.inverse.diagonal()

    def score(self, users: np.ndarray) -> np.ndarray:
        return self._score_rows(self.history[users], users if self.learnt_from is None else None)

    def _score_rows(self, own: sparse.csr_array, training_users: np.ndarray | None = None) -> np.ndarray:
        if not self.over_users:
            scores = own @ self.inverse
        elif training_users is None:
            scores = (self.training.T @ (self.inverse @ (self.training @ own.T).toarray())).T - own
        else:
            # For a training user, x X' K is that user's unit vector less l2 times their row of K.
            scores = (self.training.T @ self.inverse[training_users].T).T * np.float32(-(self.settings.l2 or 0))
        scores = np.divide(scores, self.diagonal, order="C")
        entries = own.tocoo()
        scores[entries.row, entries.col] += entries.data
        return scores

    def weights_to(self, item: int, sources: np.ndarray) -> np.ndarray:
        if self.over_users:
            holders = self.history[:, [item]].tocoo()
            column = self.history[:, sources].T @ (holders.data @ self.inverse[holders.row].astype(float))
        else:
            column = self.inverse[item, sources]
        return np.where(sources == item, 0, column / self.diagonal[item])

    def cost(self, size: Size) -> Cost:
        side = min(size.users, size.items)
        refusal = f"It inverts a matrix of {side:,} x {side:,}, and the limit is {LARGEST_SIDE:,} users or items."
        seconds = 0.05 + 1.2e-11 * side**3 + 2e-10 * size.pairs * side + 3e-9 * size.users * size.items
        return Cost(seconds, 4 * side**2 + 40 * size.pairs, refusal if side > LARGEST_SIDE else "")


def _regularised_inverse(rows: sparse.csr_array, columns: sparse.csr_array, l2: float) -> np.ndarray:
    """(rows @ columns + l2 I)^-1, in place, so that it needs one square matrix."""
    n = rows.shape[0]
    gram = np.zeros((n, n), dtype=np.float32)
    spread(lambda block: sparse_product(rows[block], columns).toarray(out=gram[block]), blocks(n, 128))
    gram[np.diag_indices(n)] += l2
    factor, failed = lapack.spotrf(gram.T, overwrite_a=True, clean=False)
    if failed:
        raise TailscopeError("EASE cannot invert its matrix at so small an l2. Raise it.")
    inverse = lapack.spotri(factor, overwrite_c=True)[0].T
    for block in blocks(n, 256):
        inverse[block, block] = np.tril(inverse[block, block]) + np.tril(inverse[block, block], -1).T
        inverse[block, block.stop :] = inverse[block.stop :, block].T
    return np.asarray(inverse)


@kernel
def _quadratic_forms(
    first: int, stop: int, starts: np.ndarray, columns: np.ndarray, values: np.ndarray, matrix: np.ndarray
) -> np.ndarray:
    forms = np.empty(stop - first, dtype=np.float32)
    for row in range(first, stop):
        total = 0.0
        for left in range(starts[row], starts[row + 1]):
            for right in range(starts[row], starts[row + 1]):
                total += values[left] * values[right] * matrix[columns[left], columns[right]]
        forms[row - first] = total
    return forms
