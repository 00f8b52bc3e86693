"""What a model gets besides its data."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from recsys_core.errors import TailscopeError
from recsys_core.evaluation.tradeoff import RecallMeasure
from recsys_core.progress import Progress, silent


@dataclass(frozen=True)
class Context:
    seed: int = 0
    progress: Progress = silent
    validate: Callable[[Any], float] | None = None
    """Scores a model on validation data, which the model itself never sees. None in the test stage."""
    recalls: RecallMeasure | None = None
    """The same for overall recall and tail recall."""

    def rng(self, stream: int = 0) -> np.random.Generator:
        """Separate streams keep one part's draws from moving another's."""
        return np.random.default_rng([self.seed, stream])


def check_finite(loss: float, when: str) -> None:
    if not math.isfinite(loss):
        raise TailscopeError(f"Training diverged in {when}. Lower the learning rate.")
