"""What a model gets besides its data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from recsys_core.progress import Progress, silent


@dataclass(frozen=True)
class Context:
    seed: int = 0
    progress: Progress = silent
    validate: Callable[[Any], float] | None = None
    """Scores a model on validation data, which the model itself never sees. None in the test stage."""

    def rng(self, stream: int = 0) -> np.random.Generator:
        """Separate streams keep one part's draws from moving another's."""
        return np.random.default_rng([self.seed, stream])
