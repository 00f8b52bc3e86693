import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from recsys_core.datasets.interactions import Interactions
from recsys_core.models.base import Card, Cost, Model, Size
from recsys_core.models.encoders import EncoderModel
from recsys_core.models.logistic_hybrid import hybrid_features
from recsys_core.models.settings import Settings, setting, steps_setting, width_setting
from recsys_core.models.stacked import StackedModel, StackedSettings
from recsys_core.training.context import Context

if TYPE_CHECKING:
    from recsys_core.models.encoder_network import EncoderNetwork

_TOWER = "tower"
_HIDDEN = 16


class _TowerSettings(Settings):
    width: int = width_setting()
    steps: int | None = steps_setting()
    batch_size: int = setting(128, "Users in each of the tower's steps.", (1, 100_000))
    learning_rate: float = setting(0.005, "The tower's step size.", (1e-6, 1), (0.001, 0.02))


class _Tower(EncoderModel):
    settings_class = _TowerSettings

    def make_network(self) -> "EncoderNetwork":
        from recsys_core.models.tower_network import TowerNetwork

        return TowerNetwork(self.data.n_items, self.settings.width, self.data.time is not None)


class TwoStageSettings(_TowerSettings, StackedSettings):
    candidates: int = setting(200, "Items that stage one passes to the ranker.", (1, 10_000), (100, 500))


class TwoStage(StackedModel):
    name = "two-stage"
    card = Card(
        family="Hybrids",
        idea="A tower reads the history and picks a few hundred candidates. A ranker with richer features then "
        "orders them.",
        formula=r"C_u = \operatorname{top}_n\, f(\bar v_{H_u}) \cdot v'_i, \quad s(u,i) = g(\text{features}_{ui}) "
        r"\text{ for } i \in C_u",
        paper="Covington, Adams and Sargin, RecSys 2016",
        departures="Small networks, a full softmax, and no example age or watch time. The ranker's features are the "
        "tower's rank "
        "and those of the logistic hybrid. Explanations cover the tower alone.",
    )
    settings_class = TwoStageSettings
    settings: TwoStageSettings
    version = 2
    validated = ("steps",)
    stored = ("weights", "intercept", "output_weights", "output_bias")
    output_weights: np.ndarray
    output_bias: np.ndarray

    def make_parts(self, data: Interactions) -> dict[str, Model]:
        return {
            _TOWER: _Tower(**self.settings.model_dump(include=set(_TowerSettings.model_fields))),
            **hybrid_features(data),
        }

    def fit_parts(self, data: Interactions, context: Context) -> None:
        super().fit_parts(data, context)
        self.resolve(steps=self.parts[_TOWER].settings.steps)

    def shortlist(self, users: np.ndarray) -> sparse.coo_array:
        """Stage one: the tower's best, with their rank. Items that the user had come along, and take no one's place."""
        tower = self.parts[_TOWER]
        scores = tower.score(users)
        unknown = np.where(tower.data.matrix[users].toarray() > 0, -np.inf, scores)
        n = min(self.settings.candidates, scores.shape[1])
        best = -np.sort(np.partition(-unknown, n - 1, axis=1)[:, :n], axis=1)
        rows, items = np.nonzero(scores >= best[:, -1:])
        by_user = np.split(-scores[rows, items], np.searchsorted(rows, np.arange(1, len(users))))
        ranks = 1 + np.concatenate([np.searchsorted(-kept, own) for kept, own in zip(best, by_user, strict=True)])
        return sparse.coo_array((ranks, (rows, items)), shape=scores.shape)

    def _candidate_features(self, users: np.ndarray) -> tuple[sparse.coo_array, np.ndarray]:
        """The tower's own scores differ from fit to fit, so its rank stands for it."""
        shortlist = self.shortlist(users)
        others = self.features(users, shortlist.row, shortlist.col, [name for name in self.parts if name != _TOWER])
        return shortlist, np.column_stack([np.log(shortlist.data), others]).astype(np.float32)

    def examples(
        self, users: np.ndarray, later: sparse.csr_array, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        shortlist, features = self._candidate_features(users)
        pairs = (users[shortlist.row], shortlist.col)
        unknown = self.parts[_TOWER].data.matrix[pairs] == 0
        return features[unknown], (later[pairs] > 0)[unknown]

    def fit_mixer(self, features: np.ndarray, labels: np.ndarray, seed: int) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier

        layers: list[Any] = [np.eye(features.shape[1], 1), np.zeros(1), -np.ones((1, 1)), np.zeros(1)]
        if 0 < labels.sum() < len(labels):
            means, scales = features.mean(axis=0), np.where(features.std(axis=0) > 0, features.std(axis=0), 1)
            batch = min(1024, 1 + len(labels) // 50)
            network = MLPClassifier(
                (_HIDDEN,),
                alpha=self.settings.l2 / 10,
                batch_size=batch,
                learning_rate_init=0.01,
                max_iter=10,
                random_state=seed,
            )
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                network.fit((features - means) / scales, labels)
            first = network.coefs_[0] / scales[:, None]
            layers = [first, network.intercepts_[0] - means @ first, network.coefs_[1], network.intercepts_[1]]
        self.weights, self.intercept, self.output_weights, self.output_bias = (
            layer.astype(np.float32) for layer in layers
        )

    def score(self, users: np.ndarray) -> sparse.csr_array:
        shortlist, features = self._candidate_features(users)
        logits = np.maximum(features @ self.weights + self.intercept, 0) @ self.output_weights + self.output_bias
        return sparse.csr_array((logits[:, 0], shortlist.coords), shape=shortlist.shape)

    def occlusions(self, user: int, item: int) -> np.ndarray | None:
        return self.parts[_TOWER].occlusions(user, item)

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = super().arrays()
        return arrays | {"item_vectors": arrays[f"{_TOWER}/item_vectors"]}

    def cost(self, size: Size) -> Cost:
        mixing, settings = super().cost(size), self.settings
        step = 0.015 + 3e-10 * size.items * settings.batch_size * settings.width
        return Cost(
            mixing.seconds
            + 8e-9 * size.users * size.items
            + step * 2 * (settings.steps or 500 + 40 * size.users / settings.batch_size),
            mixing.bytes,
        )
