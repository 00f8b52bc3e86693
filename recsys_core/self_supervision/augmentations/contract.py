"""What an augmentation is, and what it is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

import numpy as np

from recsys_core.datasets.interactions import Interactions

Value = TypeVar("Value")
Backbone = Literal["graph", "sequence"]
Target = Literal["sequence", "graph", "features", "hidden", "layers"]


@dataclass
class Draw:
    """One series of random views. It lasts for a whole fit."""

    strength: float
    rng: np.random.Generator
    data: Interactions
    """The training data, and nothing that is held out."""
    _kept: dict[str, tuple[Any, int]] = field(default_factory=dict)

    @property
    def mask_token(self) -> int:
        return self.data.n_items

    def kept(self, name: str, compute: Callable[[], Value], uses: int) -> Value:
        """Something costly, worked out anew only after so many uses."""
        value, left = self._kept.get(name, (None, 0))
        if not left:
            value, left = compute(), uses
        self._kept[name] = value, left - 1
        return value


@dataclass(frozen=True)
class Augmentation:
    change: Callable[[Any, Draw], Any]
    acts_on: Target | None
    strength: float
    """The default."""
    about: str
    """A sentence with a place for the strength."""
    one_sided: bool = False
    """Two of its views would be the same, so the first view stays intact."""
    corrupts: bool = False
    """Its view is a negative, to be told from the real thing."""
    every_hop: bool = False
    """On a graph it acts after every hop, instead of on the table."""

    def describe(self, strength: float | None = None) -> str:
        return self.about.format(self.strength if strength is None else strength)

    def suits(self, backbone: Backbone) -> bool:
        return self.acts_on not in ("graph", "sequence") or self.acts_on == backbone

    @property
    def level(self) -> str:
        levels = {None: "control", "features": "feature", "hidden": "model", "layers": "model"}
        return levels.get(self.acts_on, "structure")
