"""Models that learn to mix other models' scores.

The mix is learnt on pairs that the parts did not see; the parts are then fitted again on everything.
"""

from abc import abstractmethod
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from recsys_core.datasets.interactions import Interactions, row_items
from recsys_core.models.base import Cost, Model, Particulars, Size
from recsys_core.models.settings import Settings, setting
from recsys_core.models.tfidf import FIELDS, TfIdf
from recsys_core.parallel import blocks
from recsys_core.progress import Update
from recsys_core.training.context import Context

_MOST_USERS = 2_000
_NEGATIVES = 100


class StackedSettings(Settings):
    held_back: float = setting(0.2, "The share of each history that supplies the labels.", (0.01, 0.9), (0.05, 0.4))
    l2: float = setting(1.0, "Penalty on the mixer's standardised weights.", (1e-6, 1e9), (0.01, 1000))


class StackedModel(Model):
    settings_class: ClassVar[type[Settings]] = StackedSettings
    stored: ClassVar[tuple[str, ...]] = ("weights", "intercept")
    parts: dict[str, Model]
    weights: np.ndarray
    intercept: np.ndarray

    @abstractmethod
    def make_parts(self, data: Interactions) -> dict[str, Model]:
        """Unfitted, by the name of the feature that each gives."""

    @abstractmethod
    def examples(
        self, users: np.ndarray, later: sparse.csr_array, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Features and labels for a block of users, whose held-back pairs are in `later`."""

    @abstractmethod
    def fit_mixer(self, features: np.ndarray, labels: np.ndarray, seed: int) -> None: ...

    def fit_parts(self, data: Interactions, context: Context) -> None:
        self.parts = {}
        for name, part in self.make_parts(data).items():
            self.parts[name] = part.fit(data, context if part.validated else Context(context.seed))

    def learn(self, data: Interactions, context: Context) -> None:
        rng = context.rng(stream=1)
        earlier, later = _cut(data, self.settings.held_back, rng)
        self.fit_parts(earlier, context)
        context.progress(Update("weighing the features", 0.5))
        users = rng.permutation(np.flatnonzero(np.diff(later.indptr)))[:_MOST_USERS]
        found = [self.examples(users[block], later, rng) for block in blocks(len(users), self.users_per_block)]
        found = found or [(np.zeros((0, len(self.parts))), np.zeros(0, dtype=bool))]
        features, labels = (np.concatenate(column) for column in zip(*found, strict=True))
        self.fit_mixer(features, labels, context.seed)
        self.fit_parts(data, Context(context.seed, lambda update: context.progress(Update("fitting again", 0.7))))

    def for_visitors(self, visitors: Interactions, user: int | None) -> Self:
        other = super().for_visitors(visitors, user)
        other.parts = {name: part.for_visitors(visitors, user) for name, part in self.parts.items()}
        return other

    def feature(self, name: str, users: np.ndarray) -> np.ndarray:
        scores = self.parts[name].score(users)
        return np.broadcast_to(scores.toarray() if sparse.issparse(scores) else scores, (len(users), self.data.n_items))

    def features(self, users: np.ndarray, rows: np.ndarray, items: np.ndarray, names: list[str]) -> np.ndarray:
        return np.column_stack([self.feature(name, users)[rows, items] for name in names])

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = super().arrays()
        for name, part in self.parts.items():
            settings = np.frombuffer(part.settings.model_dump_json().encode(), dtype=np.uint8)
            arrays |= {f"{name}/{key}": array for key, array in (part.arrays() | {"settings": settings}).items()}
        return arrays

    def restore(self, data: Interactions, arrays: dict[str, np.ndarray]) -> Self:
        self.parts = self.make_parts(data)
        for name, part in self.parts.items():
            part.settings = part.settings_class.model_validate_json(arrays[f"{name}/settings"].tobytes())
            part.restore(
                data,
                {key.removeprefix(f"{name}/"): array for key, array in arrays.items() if key.startswith(f"{name}/")},
            )
        return super().restore(data, arrays)

    def cost(self, size: Size) -> Cost:
        return Cost(
            1 + 1e-5 * size.pairs + 1.7e-9 * (size.users + _MOST_USERS) * size.items,
            1e8 + 2_000 * size.items + 60 * size.pairs,
        )


class LogisticModel(StackedModel):
    """Its scores are log-odds, and add up by feature and by history item."""

    def examples(
        self, users: np.ndarray, later: sparse.csr_array, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each held-back pair, against random items that its user never had."""
        positives, rows = later[users].tocoo(), np.repeat(np.arange(len(users)), _NEGATIVES)
        items = rng.integers(self.data.n_items, size=len(rows))
        unknown = self.data.matrix[users[rows], items] == 0
        rows, items = np.append(positives.row, rows[unknown]), np.append(positives.col, items[unknown])
        return self.features(users, rows, items, list(self.parts)), np.arange(len(rows)) < positives.nnz

    def fit_mixer(self, features: np.ndarray, labels: np.ndarray, seed: int) -> None:
        from sklearn.linear_model import LogisticRegression

        self.weights, self.intercept = np.ones(len(self.parts), dtype=np.float32), np.zeros(1, dtype=np.float32)
        if 0 < labels.sum() < len(labels):
            scales = np.where(features.std(axis=0) > 0, features.std(axis=0), 1)
            fit = LogisticRegression(C=1 / self.settings.l2, max_iter=300).fit(features / scales, labels)
            self.weights, self.intercept = (fit.coef_[0] / scales).astype(np.float32), fit.intercept_.astype(np.float32)

    def score(self, users: np.ndarray) -> np.ndarray:
        total = np.full((len(users), self.data.n_items), self.intercept[0])
        for weight, name in zip(self.weights, self.parts, strict=True):
            total += weight * self.feature(name, users)
        return total

    def contributions(self, user: int, item: int) -> np.ndarray:
        total = np.zeros(len(row_items(self.data.matrix, user)))
        for weight, part in zip(self.weights, self.parts.values(), strict=True):
            if (shares := part.contributions(user, item)) is not None and len(shares):
                total += weight * shares
        return total

    def particulars(self, user: int, item: int) -> Particulars:
        values = self.weights * self.features(np.array([user]), np.zeros(1, int), np.array([item]), list(self.parts))[0]
        return Particulars(
            "Each feature's weight times its value",
            "Log-odds",
            [*values, self.intercept[0]],
            [*self.parts, "base rate"],
        )

    def notes(self) -> list[str]:
        weights = ", ".join(f"{name} {weight:+.3g}" for name, weight in zip(self.parts, self.weights, strict=True))
        return [f"Weights, in log-odds for one unit of each feature: {weights}."]


def content_matches(data: Interactions) -> dict[str, Model]:
    """How well an item matches the user's items, in each kind of attribute that there is."""
    kinds = [kind for kind, columns in FIELDS.items() if kind != "all" and any(name in data.items for name in columns)]
    return {f"matching {kind}": TfIdf(fields=kind) for kind in kinds}


def _cut(data: Interactions, share: float, rng: np.random.Generator) -> tuple[Interactions, sparse.csr_array]:
    """The earlier events of each user, or random ones if there is no order; and the pairs that only the others hold."""
    order = data.event_order(rng)
    lengths = np.diff(data.sequence_starts)
    cuts = data.sequence_starts[1:] - np.minimum(np.ceil(share * lengths), lengths - 1)
    kept = np.empty(len(order), dtype=bool)
    kept[order] = np.arange(len(order)) < cuts[data.user]
    earlier = data.subset(kept)
    return earlier, data.matrix - earlier.matrix
