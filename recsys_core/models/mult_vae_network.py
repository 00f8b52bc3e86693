from typing import TYPE_CHECKING

import numpy as np
import torch
from scipy import sparse
from torch import nn
from torch.nn import functional

from recsys_core.models.encoder_network import EncoderNetwork, as_rows
from recsys_core.training.softmax import sampled_softmax_loss
from recsys_core.training.sparse_ops import sparse_times

if TYPE_CHECKING:
    from recsys_core.models.mult_vae import MultVaeSettings

_WARM_UP_STEPS = 200


class HistoryEncoder(nn.Module):
    """Two layers over a user's row of the matrix, scaled to length 1."""

    def __init__(self, n_items: int, hidden: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.input, self.to_code = nn.Embedding(n_items, hidden), nn.Linear(hidden, outputs)
        self.input_bias = nn.Parameter(torch.zeros(hidden))
        for layer in (self.input, self.to_code):
            nn.init.xavier_normal_(layer.weight)

    def read_rows(self, rows: sparse.csr_array) -> torch.Tensor:
        sizes = np.diff(rows.indptr)
        weights = functional.dropout(torch.as_tensor(sizes.repeat(sizes)) ** -0.5, self.dropout, self.training)
        kept = sparse.csr_array((weights.numpy(), rows.indices, rows.indptr), rows.shape, copy=True)
        kept.eliminate_zeros()
        return self.to_code((sparse_times(kept, self.input.weight) + self.input_bias).tanh())


class MultVaeNetwork(HistoryEncoder, EncoderNetwork):
    def __init__(self, popularity: np.ndarray, settings: "MultVaeSettings") -> None:
        super().__init__(len(popularity), settings.hidden, 2 * settings.width, settings.dropout)
        self.settings = settings
        self.from_code = nn.Linear(settings.width, settings.hidden)
        self.output = nn.Linear(settings.hidden, len(popularity))
        for layer in (self.from_code, self.output):
            nn.init.xavier_normal_(layer.weight)
        self.output.bias.data = torch.tensor(np.log(popularity.clip(1) / popularity.sum()), dtype=torch.float32)

    def loss(self, histories: list[np.ndarray], step: int, rng: np.random.Generator) -> torch.Tensor:
        rows = as_rows(histories, self.output.out_features)
        mean, log_variance = self.read_rows(rows).chunk(2, dim=1)
        code = mean + torch.randn_like(mean) * (log_variance / 2).exp() if self.settings.beta else mean
        rebuilding = sampled_softmax_loss(
            self.from_code(code).tanh(), self.output.weight, rows, self.output.bias, self.settings.negatives or 0, rng
        )
        divergence = (mean.square() + log_variance.exp() - 1 - log_variance).sum() / 2
        return rebuilding + self.settings.beta * min(1, step / _WARM_UP_STEPS) * divergence / len(histories)

    def encode(self, histories: list[np.ndarray]) -> torch.Tensor:
        mean = self.read_rows(as_rows(histories, self.output.out_features)).chunk(2, dim=1)[0]
        return self.from_code(mean).tanh()

    def output_layer(self) -> tuple[torch.Tensor, torch.Tensor]:
        return self.output.weight, self.output.bias
