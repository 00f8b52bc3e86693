"""Ranked lists as arrays."""

from dataclasses import dataclass

import numpy as np

LIST_LENGTH = 100
NO_ITEM = -1


@dataclass(frozen=True)
class Lists:
    items: np.ndarray
    """Users x places, best first, padded with NO_ITEM."""
    scores: np.ndarray
    own: np.ndarray
    """How many of each list's places the model filled. The rest hold the popularity fallback."""
