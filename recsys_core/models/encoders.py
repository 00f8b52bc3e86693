"""Models whose user vector is a network's reading of the history. They share fitting, saving and occlusion."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from recsys_core.datasets.interactions import Interactions
from recsys_core.models.folding import occlusion_drops
from recsys_core.models.settings import setting
from recsys_core.models.vectors import NetworkModel, VectorModel
from recsys_core.parallel import blocks
from recsys_core.training.context import Context

if TYPE_CHECKING:
    from recsys_core.models.encoder_network import EncoderNetwork
    from recsys_core.training.loop import Descent

_FULL_SOFTMAX_ITEMS = 20_000
_SAMPLED_NEGATIVES = 4_096


def negatives_setting() -> Any:
    rule = f"all up to {_FULL_SOFTMAX_ITEMS:,} items, else {_SAMPLED_NEGATIVES:,}"
    return setting(None, f"Sampled items in the softmax; 0 is all. Auto: {rule}.", (0, 1_000_000))


def usual_negatives(n_items: int) -> int:
    return 0 if n_items <= _FULL_SOFTMAX_ITEMS else _SAMPLED_NEGATIVES


def compared_items(negatives: int | None, n_items: int, answers: float) -> float:
    """The width of the softmax in a step with so many right answers."""
    negatives = usual_negatives(n_items) if negatives is None else negatives
    return min(negatives + answers, n_items) if negatives else n_items


class EncoderModel(NetworkModel):
    """Its settings must have `steps`, `batch_size` and `learning_rate`."""

    version = 2
    validated = ("steps",)
    stored: ClassVar[tuple[str, ...]] = (*VectorModel.stored, "item_bias")
    most_epochs: int | None = None
    """Where stopping on validation ends at the latest."""

    @abstractmethod
    def make_network(self) -> "EncoderNetwork":
        """Import it here, so that listing models needs no torch. It may fill in settings that are on auto."""

    def learn(self, data: Interactions, context: Context) -> None:
        from recsys_core.training.loop import Descent, device, seeded
        from recsys_core.training.sampling import shuffled_batches

        rng = context.rng()
        with seeded(rng):
            network, settings = self.make_network().to(device()), self.settings
            batches = shuffled_batches(np.flatnonzero(data.activity >= network.least_history), settings.batch_size, rng)

            def validate() -> float:
                self._export(network)
                network.train()
                return context.validate(self) if context.validate else 0.0

            pace = max(10, data.n_users // settings.batch_size)
            check = validate if context.validate else None
            descent = Descent(
                list(network.parameters()), settings.learning_rate, check, context.progress, pace, self.most_epochs
            )
            steps = self.optimise(network.train(), batches, descent, rng, context)
        self.resolve(steps=steps)
        self._export(network)
        self.parameters = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}

    def optimise(
        self,
        network: Any,
        batches: Iterator[np.ndarray],
        descent: "Descent",
        rng: np.random.Generator,
        context: Context,
    ) -> int:
        """Train on `batches` of users, and return the number of steps."""
        return descent.run(
            lambda step: network.loss(self.data.sequences(next(batches)), step, rng), self.settings.steps
        )

    def _export(self, network: "EncoderNetwork") -> None:
        users = np.arange(self.data.n_users)
        self.user_vectors = np.concatenate(
            [network.read(self.data.sequences(users[block])) for block in blocks(len(users), 512)]
        )
        self.item_vectors, self.item_bias = network.item_tables()

    @cached_property
    def _network(self) -> "EncoderNetwork":
        return self.make_network().load(self.parameters)

    def fold_in(self, visitors: Interactions) -> np.ndarray:
        histories = visitors.sequences(np.arange(visitors.n_users))
        return (
            self._network.read(histories)
            if len(visitors.item)
            else np.zeros((len(histories), self.item_vectors.shape[1]))
        )

    def occlusions(self, user: int, item: int) -> np.ndarray | None:
        return occlusion_drops(self, user, item)
