"""Groups of items by popularity, or of users by activity. Equal counts always stay together."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from recsys_core.errors import TailscopeError

NEVER_SEEN = "Never seen"
TAIL_EDGE = 20
"""Unless the user moves it, the tail is the items with fewer users than this."""
MAX_BUCKETS = 12
BUCKET_RULES = {"interactions": "Equal interactions", "items": "Equal items", "threshold": "Thresholds"}


@dataclass(frozen=True)
class Buckets:
    """The most popular come first. A count of 0 has a last bucket of its own."""

    edges: tuple[int, ...]
    """The least count of each bucket, falling to 1."""

    @classmethod
    def at(cls, thresholds: Iterable[int]) -> "Buckets":
        edges = sorted({1, *(int(edge) for edge in thresholds if edge > 1)}, reverse=True)
        if len(edges) > MAX_BUCKETS:
            raise TailscopeError(f"At most {MAX_BUCKETS} buckets can be shown.")
        return cls(tuple(edges))

    @classmethod
    def equal(cls, counts: np.ndarray, n: int = 5, rule: str = "interactions") -> "Buckets":
        """As near to equal in "interactions" or in "items" as ties allow, which may give fewer than `n`."""
        if rule not in ("interactions", "items") or not 1 <= n <= MAX_BUCKETS:
            raise TailscopeError(f"Ask for 1 to {MAX_BUCKETS} buckets of equal interactions or of equal items.")
        levels, members = np.unique(counts[counts > 0], return_counts=True)
        cumulative = np.cumsum(members * levels if rule == "interactions" else members)
        edges, start = [], 0
        for remaining in range(n, 1, -1):
            if start >= len(levels) - 1:
                break
            used = cumulative[start - 1] if start else 0
            goal = used + (cumulative[-1] - used) / remaining
            start += int(np.abs(cumulative[start:-1] - goal).argmin()) + 1
            edges.append(levels[start])
        return cls.at(edges)

    def __len__(self) -> int:
        """Without the bucket for a count of 0."""
        return len(self.edges)

    def of(self, counts: np.ndarray) -> np.ndarray:
        return len(self.edges) - np.searchsorted(self.edges[::-1], counts, side="right")

    @property
    def labels(self) -> list[str]:
        ranges = zip(self.edges[1:], self.edges, strict=False)
        inner = [f"{low:,}" if low == above - 1 else f"{low:,}–{above - 1:,}" for low, above in ranges]
        return [f"{self.edges[0]:,}+", *inner, NEVER_SEEN]
