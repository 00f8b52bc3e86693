"""What an `EncoderModel` asks of its network."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import nn


def as_rows(histories: list[np.ndarray], n_items: int) -> sparse.csr_array:
    """A 1 for each distinct item of each history."""
    items, starts = np.concatenate(histories), np.cumsum([0, *map(len, histories)])
    rows = sparse.csr_array((np.ones(len(items), dtype=np.float32), items, starts), (len(histories), n_items))
    rows.sum_duplicates()
    rows.data[:] = 1
    return rows


class Loadable(nn.Module):
    def load(self, parameters: dict[str, np.ndarray]) -> Self:
        """Item biases may be missing: they are also stored beside the network, and only that copy scores."""
        self.load_state_dict(self.state_dict() | {name: torch.tensor(array) for name, array in parameters.items()})
        return self


class EncoderNetwork(Loadable, ABC):
    least_history = 1
    """Users with fewer items have nothing to teach it."""

    @abstractmethod
    def loss(self, histories: list[np.ndarray], step: int, rng: np.random.Generator) -> torch.Tensor: ...

    @abstractmethod
    def encode(self, histories: list[np.ndarray]) -> torch.Tensor:
        """One vector for each history, which lists items oldest first and may be empty."""

    @abstractmethod
    def output_layer(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Item vectors and biases."""

    @torch.no_grad()
    def read(self, histories: list[np.ndarray]) -> np.ndarray:
        return self.eval().encode(histories).cpu().numpy()

    def item_tables(self) -> tuple[np.ndarray, np.ndarray]:
        vectors, bias = (tensor.detach().cpu().numpy().copy() for tensor in self.output_layer())
        return vectors, bias

    def indices(self, array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(array, dtype=torch.long, device=next(self.parameters()).device)
