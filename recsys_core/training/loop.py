"""The one torch loop."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch

from recsys_core.errors import TailscopeError
from recsys_core.progress import Point, Progress, Update

MOST_PACES = 300
_PACES_WITHOUT_VALIDATION = 20
_LEAST_PATIENCE = 100
_REAL_GAIN = 1.005
_global_generator = threading.Lock()


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def torch_generator(rng: np.random.Generator) -> torch.Generator:
    return torch.Generator(device()).manual_seed(int(rng.integers(2**63)))


@contextmanager
def seeded(rng: np.random.Generator) -> Iterator[None]:
    """For torch's layers, which can only draw from its global generator. One such fit runs at a time."""
    with _global_generator, torch.random.fork_rng():
        torch.manual_seed(int(rng.integers(2**63)))
        yield


def adam(parameters: Iterable[torch.Tensor], learning_rate: float) -> torch.optim.Optimizer:
    return torch.optim.Adam(parameters, lr=learning_rate, fused=True)


@dataclass
class _Best:
    score: float
    step: int
    parameters: list[torch.Tensor]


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

    With `steps` left open, it stops once validation has not gained 0.5% for half as long again as its last such gain
    took to reach, and goes back to the best step. `pace` is the number of steps between the first checks.
    """
    validate = validate if steps is None else None
    limit = steps or pace * ((most_paces or MOST_PACES) if validate else _PACES_WITHOUT_VALIDATION)
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    best, losses, next_check = _Best(-math.inf, 0, []), [], pace
    gain_score, gain_step = 0.0, 0
    for step in range(1, limit + 1):
        optimiser.zero_grad()
        loss = next_loss(step)
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
        if not math.isfinite(losses[-1]):
            raise TailscopeError(f"Training diverged at step {step}. Lower the learning rate.")
        point = None
        if step in (next_check, limit):
            point, losses = Point(step, float(np.mean(losses)), validate() if validate else None), []
            next_check += pace * (1 + step // (15 * pace))
            if (score := point.validation) is not None:
                if score > gain_score * _REAL_GAIN:
                    gain_score, gain_step = score, step
                if score > best.score:
                    best = _Best(score, step, [parameter.detach().clone() for parameter in parameters])
        stop = min(limit, gain_step + max(_LEAST_PATIENCE, 4 * pace, gain_step // 2)) if validate else limit
        progress(Update(f"step {step:,}", min(step / stop, 1), point))
        if point and step >= stop:
            break
    with torch.no_grad():
        for parameter, kept in zip(parameters, best.parameters, strict=False):
            parameter.copy_(kept)
    return best.step or limit
