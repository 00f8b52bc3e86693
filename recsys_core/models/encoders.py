"""Models whose user vector is a network's reading of the history. They share fitting, saving and occlusion."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from scipy.special import logsumexp

from recsys_core.datasets.interactions import Interactions, row_items
from recsys_core.models.vectors import VectorModel
from recsys_core.parallel import blocks
from recsys_core.training.context import Context

if TYPE_CHECKING:
    from recsys_core.models.encoder_network import EncoderNetwork

_OCCLUDED = 50
_NETWORK = "network/"


class EncoderModel(VectorModel):
    """Its settings must have `steps`, `batch_size` and `learning_rate`."""

    validated = ("steps",)
    stored: ClassVar[tuple[str, ...]] = (*VectorModel.stored, "item_bias")
    most_epochs: ClassVar[int | None] = None
    """Where stopping on validation ends at the latest."""
    parameters: dict[str, np.ndarray]

    @abstractmethod
    def make_network(self) -> "EncoderNetwork":
        """Import it here, so that listing models needs no torch. It may fill in settings that are on auto."""

    def learn(self, data: Interactions, context: Context) -> None:
        from recsys_core.training.loop import adam, device, seeded, train
        from recsys_core.training.sampling import shuffled_batches

        rng = context.rng()
        with seeded(rng):
            network, settings = self.make_network().to(device()), self.settings
            batches = shuffled_batches(np.flatnonzero(data.activity >= network.least_history), settings.batch_size, rng)

            def next_loss(step: int) -> Any:
                return network.train().loss(self._histories(next(batches)), step, rng)

            def validate() -> float:
                self._export(network)
                return context.validate(self) if context.validate else 0.0

            pace = max(10, data.n_users // settings.batch_size)
            check = validate if context.validate else None
            optimiser = adam(network.parameters(), settings.learning_rate)
            steps = train(optimiser, next_loss, settings.steps, check, context.progress, pace, self.most_epochs)
        self.resolve(steps=steps)
        self._export(network)
        self.parameters = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}

    def _histories(self, users: np.ndarray) -> list[np.ndarray]:
        return [self.data.item[self.data.events_of(user)] for user in users]

    def _export(self, network: "EncoderNetwork") -> None:
        users = np.arange(self.data.n_users)
        self.user_vectors = np.concatenate(
            [network.read(self._histories(users[block])) for block in blocks(len(users), 512)]
        )
        self.item_vectors, self.item_bias = network.item_tables()

    def occlusions(self, user: int, item: int) -> np.ndarray:
        network = self.make_network().load(self.parameters)
        (history,), own = self._histories(np.array([user])), row_items(self.data.matrix, user)
        tried = np.unique(history[-_OCCLUDED:])
        scores = self.scores_for(network.read([history, *(history[history != left_out] for left_out in tried)]))
        # Raw scores can all shift together, so the item is measured against the candidates, which stay the same.
        candidates = np.union1d(np.setdiff1d(np.arange(self.data.n_items), own), [item])
        log_chances = scores[:, item] - logsumexp(scores[:, candidates], axis=1)
        drops = np.zeros(len(own))
        drops[np.searchsorted(own, tried)] = log_chances[0] - log_chances[1:]
        return drops

    def arrays(self) -> dict[str, np.ndarray]:
        return super().arrays() | {_NETWORK + name: array for name, array in self.parameters.items()}

    def restore(self, data: Interactions, arrays: dict[str, np.ndarray]) -> Self:
        self.parameters = {
            name.removeprefix(_NETWORK): array for name, array in arrays.items() if name.startswith(_NETWORK)
        }
        return super().restore(data, arrays)
