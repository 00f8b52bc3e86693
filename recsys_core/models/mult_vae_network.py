from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from recsys_core.models.encoder_network import EncoderNetwork

if TYPE_CHECKING:
    from recsys_core.models.mult_vae import MultVaeSettings

_WARM_UP_STEPS = 200


class MultVaeNetwork(EncoderNetwork):
    def __init__(self, popularity: np.ndarray, settings: "MultVaeSettings") -> None:
        super().__init__()
        self.settings = settings
        # The input is nearly all zeros, so the first layer sums rows instead of multiplying.
        self.input = nn.EmbeddingBag(len(popularity), settings.hidden, mode="sum")
        self.input_bias = nn.Parameter(torch.zeros(settings.hidden))
        self.to_code = nn.Linear(settings.hidden, 2 * settings.width)
        self.from_code = nn.Linear(settings.width, settings.hidden)
        self.output = nn.Linear(settings.hidden, len(popularity))
        for layer in (self.input, self.to_code, self.from_code, self.output):
            nn.init.xavier_normal_(layer.weight)
        self.output.bias.data = torch.tensor(np.log(popularity.clip(1) / popularity.sum()), dtype=torch.float32)

    def _code(
        self, histories: list[np.ndarray]
    ) -> tuple[torch.Tensor, torch.Tensor, tuple[torch.Tensor, torch.Tensor]]:
        """The mean and log-variance, and the row and item of each distinct pair."""
        sets = [np.unique(history) for history in histories]
        sizes = np.array([len(items) for items in sets])
        items, rows = self.indices(np.concatenate(sets)), self.indices(np.repeat(np.arange(len(sets)), sizes))
        weights = functional.dropout(self.indices(sizes)[rows] ** -0.5, self.settings.dropout, self.training)
        hidden = self.input(items, self.indices(np.cumsum(sizes) - sizes), weights) + self.input_bias
        mean, log_variance = self.to_code(hidden.tanh()).chunk(2, dim=1)
        return mean, log_variance, (rows, items)

    def loss(self, histories: list[np.ndarray], step: int, rng: np.random.Generator) -> torch.Tensor:
        mean, log_variance, pairs = self._code(histories)
        code = mean + torch.randn_like(mean) * (log_variance / 2).exp() if self.settings.beta else mean
        likelihood = self.output(self.from_code(code).tanh()).log_softmax(dim=1)[pairs].sum()
        divergence = (mean.square() + log_variance.exp() - 1 - log_variance).sum() / 2
        return (self.settings.beta * min(1, step / _WARM_UP_STEPS) * divergence - likelihood) / len(histories)

    def encode(self, histories: list[np.ndarray]) -> torch.Tensor:
        return self.from_code(self._code(histories)[0]).tanh()

    def output_layer(self) -> tuple[torch.Tensor, torch.Tensor]:
        return self.output.weight, self.output.bias
