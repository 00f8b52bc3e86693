"""The one torch loop."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch

from recsys_core.progress import Point, Progress, Update
from recsys_core.training.context import check_finite

MOST_PACES = 300
_PACES_WITHOUT_VALIDATION = 20
_LEAST_PATIENCE = 100
_REAL_GAIN = 1.005
_AVERAGE_OVER = 6
"""The running average mostly covers the last sixth of the steps so far."""
_global_generator = threading.Lock()


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def seeded(rng: np.random.Generator) -> Iterator[None]:
    """For torch's layers, which can only draw from its global generator. One such fit runs at a time."""
    with _global_generator, torch.random.fork_rng():
        torch.manual_seed(int(rng.integers(2**63)))
        yield


@contextmanager
def _in_fixed_order() -> Iterator[None]:
    """A GPU otherwise adds gradients in whatever order its threads finish, and no two fits agree."""
    asks = device().type == "cuda" and not torch.are_deterministic_algorithms_enabled()
    if asks:
        torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        if asks:
            torch.use_deterministic_algorithms(False)


def adam(parameters: Iterable[torch.Tensor], learning_rate: float) -> torch.optim.Optimizer:
    return torch.optim.Adam(parameters, lr=learning_rate, fused=True)


class Shadow:
    """A slowly moving copy of some parameters."""

    def __init__(self, parameters: Iterable[torch.Tensor]) -> None:
        self.parameters = list(parameters)
        self.values = [parameter.detach().clone() for parameter in self.parameters]

    def follow(self, rate: float) -> None:
        for value, parameter in zip(self.values, self.parameters, strict=True):
            value.lerp_(parameter.detach(), rate)

    def swap(self) -> None:
        for n, parameter in enumerate(self.parameters):
            parameter.data, self.values[n] = self.values[n], parameter.data

    @contextmanager
    def in_place(self) -> Iterator[None]:
        self.swap()
        try:
            with torch.no_grad():
                yield
        finally:
            self.swap()


@dataclass
class _Best:
    score: float
    step: int
    parameters: Shadow


@_in_fixed_order()
def train(
    optimiser: torch.optim.Optimizer,
    next_loss: Callable[[int], torch.Tensor],
    steps: int | None,
    validate: Callable[[], float] | None,
    progress: Progress,
    pace: int = 10,
    most_paces: int | None = None,
) -> int:
    """Descend on `next_loss(step)`. Returns the number of steps that the parameters then stand at.

    What is validated and kept is a running average of the parameters, which cancels the noise of large steps.

    With `steps` left open, it stops once validation has not gained 0.5% for half as long again as its last such gain
    took to reach, and goes back to the best step. `pace` is the number of steps between the first checks.
    """
    validate = validate if steps is None else None
    limit = steps or pace * ((most_paces or MOST_PACES) if validate else _PACES_WITHOUT_VALIDATION)
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    average = Shadow(parameters)
    best, losses, next_check = _Best(-math.inf, 0, average), [], pace
    gain_score, gain_step = 0.0, 0
    for step in range(1, limit + 1):
        optimiser.zero_grad()
        loss = next_loss(step)
        loss.backward()
        optimiser.step()
        average.follow(_AVERAGE_OVER / (step + _AVERAGE_OVER - 1))
        losses.append(loss.item())
        check_finite(losses[-1], f"step {step}")
        point = None
        if step in (next_check, limit):
            with average.in_place():
                point, losses = Point(step, float(np.mean(losses)), validate() if validate else None), []
                if point.validation is not None and point.validation > best.score:
                    best = _Best(point.validation, step, Shadow(parameters))
            if best.score > gain_score * _REAL_GAIN:
                gain_score, gain_step = best.score, step
            next_check += pace * (1 + step // (15 * pace))
        stop = min(limit, gain_step + max(_LEAST_PATIENCE, 4 * pace, gain_step // 2)) if validate else limit
        progress(Update(f"step {step:,}", min(step / stop, 1), point))
        if point and step >= stop:
            break
    best.parameters.swap()
    return best.step or limit


@dataclass(frozen=True)
class Descent:
    """A model's way of calling `train` with Adam, for any loss. So a recipe stops by its backbone's rule."""

    parameters: list[torch.Tensor]
    learning_rate: float
    validate: Callable[[], float] | None
    progress: Progress
    pace: int = 10
    most_paces: int | None = None

    def run(self, next_loss: Callable[[int], torch.Tensor], steps: int | None) -> int:
        optimiser = adam(self.parameters, self.learning_rate)
        return train(optimiser, next_loss, steps, self.validate, self.progress, self.pace, self.most_paces)
