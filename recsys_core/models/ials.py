"""Implicit alternating least squares.

Each half sweep first changes basis so that the part of the system that all rows share, Q'Q + l2 I, becomes the
identity. Conjugate gradients then need no width x width product, and converge in a few steps.
"""

import numpy as np
from scipy import sparse

from recsys_core.datasets.interactions import Interactions, with_data
from recsys_core.kernels import add_scaled, aligned_zeros, dot, kernel, prefetch, random_vectors
from recsys_core.models.base import Card, Cost, Size, strengths
from recsys_core.models.settings import Settings, setting, use_values_setting, width_setting
from recsys_core.models.vectors import VectorModel, vector_cost
from recsys_core.parallel import balanced_rows, blocks, serial_blas, spread
from recsys_core.progress import Update
from recsys_core.training.context import Context

_STEPS = 2
_AHEAD = 8


class IalsSettings(Settings):
    width: int = width_setting()
    epochs: int = setting(10, "Sweeps over items and users.", (1, 1000))
    alpha: float | None = setting(
        None, "Extra confidence in a seen pair. Auto: higher on sparser data.", (0, 1e4), (0.5, 100)
    )
    l2: float | None = setting(None, "Penalty on long vectors. Auto: grows with alpha.", (1e-4, 1e6), (1, 1000))
    use_values: bool | None = use_values_setting()


class Ials(VectorModel):
    name = "ials"
    card = Card(
        family="Factors",
        idea="Fits every user-item pair by least squares: seen pairs towards 1 with high confidence, the rest "
        "towards 0.",
        formula=r"\min \sum_{u,i} (1 + \alpha x_{ui})(x_{ui} - p_u \cdot q_i)^2 + \lambda (\|P\|^2 + \|Q\|^2)",
        paper="Hu, Koren and Volinsky, ICDM 2008",
        departures="Conjugate-gradient steps replace exact solves, except in the last user step.",
    )
    settings_class = IalsSettings
    settings: IalsSettings
    version = 2

    def learn(self, data: Interactions, context: Context) -> None:
        self.resolve(alpha=float(f"{np.clip(0.04 / data.density, 1.5, 100):.2g}"))
        self.resolve(l2=float(f"{min(10, data.matrix.nnz**0.5 / 20) * (1 + (self.settings.alpha or 0)) ** 0.7:.2g}"))
        by_user = self._extra_confidence(data)
        by_item = by_user.T.tocsr()
        width, epochs, l2 = self.settings.width, self.settings.epochs, self.settings.l2 or 0
        users = random_vectors(data.n_users, width, 0.1, context.rng())
        items = np.zeros((data.n_items, width), dtype=np.float32)
        with serial_blas():
            for epoch in range(1, epochs + 1):
                _update(items, users, by_item, l2, _STEPS)
                # Explanations are exact only if the last user step is.
                _update(users, items, by_user, l2, 2 * width if epoch == epochs else _STEPS)
                context.progress(Update(f"sweep {epoch}", epoch / epochs))
        self.user_vectors, self.item_vectors = users, items

    def _extra_confidence(self, data: Interactions) -> sparse.csr_array:
        pairs = strengths(data, self.settings.use_values)
        return with_data(pairs, pairs.data * np.float32(self.settings.alpha or 0))

    def fold_in(self, visitors: Interactions) -> np.ndarray:
        vectors = np.zeros((visitors.n_users, self.settings.width), dtype=np.float32)
        _update(
            vectors, self.item_vectors, self._extra_confidence(visitors), self.settings.l2 or 0, 2 * self.settings.width
        )
        return vectors

    def contributions(self, user: int, item: int) -> np.ndarray:
        row = strengths(self.data, self.settings.use_values)[[user]]
        extra, own = row.data * float(self.settings.alpha or 0), self.item_vectors[row.indices].astype(float)
        system = _shared_system(self.item_vectors, self.settings.l2 or 0) + own.T @ (extra[:, None] * own)
        return np.asarray((1 + extra) * (own @ np.linalg.solve(system, self.item_vectors[item])))

    def cost(self, size: Size) -> Cost:
        width, nodes = self.settings.width, size.users + size.items
        return vector_cost(size, width, self.settings.epochs * width * (9e-10 * size.pairs + 9e-11 * nodes * width), 3)


def _shared_system(vectors: np.ndarray, l2: float) -> np.ndarray:
    return (vectors.T @ vectors).astype(float) + l2 * np.eye(vectors.shape[1])


def _update(solved: np.ndarray, fixed: np.ndarray, extra: sparse.csr_array, l2: float, steps: int) -> None:
    root = np.linalg.cholesky(_shared_system(fixed, l2))
    root, inverse_root = root.astype(np.float32), np.linalg.inv(root).astype(np.float32)
    whitened = aligned_zeros(*fixed.shape)
    spread(lambda rows: np.matmul(fixed[rows], inverse_root.T, out=whitened[rows]), blocks(len(fixed), 4096))

    def solve(rows: slice) -> None:
        guesses = solved[rows] @ root
        _conjugate_gradients(guesses, extra.indptr[rows.start :], extra.indices, extra.data, whitened, steps)
        np.matmul(guesses, inverse_root, out=solved[rows])

    spread(solve, balanced_rows(extra.indptr))


@kernel
def _conjugate_gradients(
    guesses: np.ndarray, starts: np.ndarray, columns: np.ndarray, extra: np.ndarray, fixed: np.ndarray, steps: int
) -> None:
    """For each row, improve x in (I + sum of extra q q') x = sum of (1 + extra) q."""
    width = guesses.shape[1]
    residual, direction = np.empty(width, dtype=np.float32), np.empty(width, dtype=np.float32)
    change = np.empty(width, dtype=np.float32)
    for row in range(len(guesses)):
        x, first, stop = guesses[row], starts[row], starts[row + 1]
        _residual(residual, x, np.float32(1), first, stop, columns, extra, fixed)
        for n in range(width):
            direction[n] = residual[n]
        error = dot(residual, residual)
        for _ in range(steps):
            if error <= np.float32(1e-11) * dot(x, x) + np.float32(1e-30):
                break
            _residual(change, direction, np.float32(0), first, stop, columns, extra, fixed)
            length = -error / dot(direction, change)
            add_scaled(x, length, direction)
            add_scaled(residual, length, change)
            previous, error = error, dot(residual, residual)
            for n in range(width):
                direction[n] = residual[n] + error / previous * direction[n]


@kernel
def _residual(
    result: np.ndarray,
    x: np.ndarray,
    target: np.float32,
    first: int,
    stop: int,
    columns: np.ndarray,
    extra: np.ndarray,
    fixed: np.ndarray,
) -> None:
    """`target` times the right side, less the left. Four entries at a time halve the loads and stores."""
    for n in range(len(x)):
        result[n] = -x[n]
    for one in range(first, stop, 4):
        for coming in range(one + _AHEAD, min(one + _AHEAD + 4, len(columns)) if target else 0):
            prefetch(fixed, columns[coming])
        two, three, four = min(one + 1, stop - 1), min(one + 2, stop - 1), min(one + 3, stop - 1)
        a, b, c, d = (
            np.uint32(columns[one]),
            np.uint32(columns[two]),
            np.uint32(columns[three]),
            np.uint32(columns[four]),
        )
        of_a = of_b = of_c = of_d = np.float32(0)
        for n in range(len(x)):
            of_a += fixed[a, n] * x[n]
            of_b += fixed[b, n] * x[n]
            of_c += fixed[c, n] * x[n]
            of_d += fixed[d, n] * x[n]
        of_a = target + extra[one] * (target - of_a)
        of_b = (target + extra[two] * (target - of_b)) * np.float32(two > one)
        of_c = (target + extra[three] * (target - of_c)) * np.float32(three > two)
        of_d = (target + extra[four] * (target - of_d)) * np.float32(four > three)
        for n in range(len(x)):
            result[n] += of_a * fixed[a, n] + of_b * fixed[b, n] + of_c * fixed[c, n] + of_d * fixed[d, n]
