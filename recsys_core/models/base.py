"""The model contract. A model learns and scores; masking, top-k, ties, fallbacks and ids are handled outside it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
from scipy import sparse

from recsys_core.datasets.interactions import Interactions
from recsys_core.models.settings import Settings
from recsys_core.ranking.scorers import block_height
from recsys_core.ranking.top_k import Tile
from recsys_core.training.context import Context

Geometry = Literal["cosine", "distance"]
Need = Literal["times", "order", "repeats", "ratings", "content"]


@dataclass(frozen=True)
class Card:
    family: str = "Your own"
    idea: str = ""
    formula: str = ""
    """In LaTeX."""
    paper: str = ""
    departures: str = ""
    """Where this implementation differs from the paper."""


@dataclass(frozen=True)
class Size:
    users: int
    items: int
    pairs: int
    item_meetings: float
    """How often two items meet in one history: the work of finding similar items."""
    user_meetings: float


@dataclass(frozen=True)
class Cost:
    """Rough figures for fitting and ranking on two cores."""

    seconds: float = 0.0
    bytes: float = 0.0
    refusal: str = ""
    """Why the method cannot be used at this size, whatever the machine."""


@dataclass(frozen=True)
class Particulars:
    heading: str
    unit: str
    values: Sequence[float] | np.ndarray
    labels: Any
    """One for each value: a word, a user's index, or a list of item indices, as `of` says."""
    of: Literal["words", "users", "paths"] = "words"


class Model(ABC):
    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise it when the same settings give other results, so that old runs are not taken for new ones."""
    card: ClassVar[Card] = Card()
    settings_class: ClassVar[type[Settings]] = Settings
    needs: Need | tuple[Need, ...] | None = None
    validated: ClassVar[tuple[str, ...]] = ()
    """Settings that are chosen on validation when left on auto."""
    named_by: ClassVar[tuple[str, ...]] = ()
    """Settings whose values speak for themselves, and so lead a run's label."""
    stored: ClassVar[tuple[str, ...]] = ()
    """The attributes, arrays or sparse matrices, that hold all that was learnt."""
    geometry: ClassVar[Geometry] = "cosine"
    """What makes two of its vectors near."""
    traces_geometry: ClassVar[bool] = False
    """Its learning curve also holds the alignment and uniformity of its `user_vectors` and `item_vectors`."""
    scores_densely: ClassVar[bool] = True
    """Otherwise its scores are sparse, or one row for all, and more users can be ranked at once."""
    remainder_means: ClassVar[str] = ""
    """What the part of a score is that no history item accounts for."""

    settings: Any
    data: Interactions

    def __init__(self, **settings: Any) -> None:
        self.requested = self.settings = self.settings_class.parse(settings)

    @abstractmethod
    def learn(self, data: Interactions, context: Context) -> None: ...

    @abstractmethod
    def score(self, users: np.ndarray) -> Any:
        """A users x items array; or a sparse one, if most items have no evidence; or one row for all users.

        Higher is better. It is called from several threads at once.
        """

    def contributions(self, user: int, item: int) -> np.ndarray | None:
        """What each of the user's items, in index order, adds to the score. None if the score does not split so."""
        return None

    def occlusions(self, user: int, item: int) -> np.ndarray | None:
        """For a model that reads the history: how much the item loses when each of the user's items is left out."""
        return None

    def particulars(self, user: int, item: int) -> Particulars | None:
        """What else this method can say about one score."""
        return None

    def for_visitors(self, visitors: Interactions, user: int | None) -> Self:
        """A copy with the same parameters, whose users are the visitors. The first has the history of `user`, or none.

        A model that reads nothing but each user's own row of `data` needs no more than this.
        """
        other = copy(self)
        other.data = visitors
        return other

    def item_rows(self) -> sparse.csr_array | None:
        """For a model without item vectors: a row of weights for each item, from which a map can be made."""
        return None

    def check(self) -> None:
        """Refuse settings that are each in range, but cannot be trained together."""
        return

    def notes(self) -> list[str]:
        """Sentences on what was learnt, shown with the run."""
        return []

    def cost(self, size: Size) -> Cost:
        return Cost()

    def fit(self, data: Interactions, context: Context | None = None) -> Self:
        self.check()
        for name in list(vars(self)):
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(self, name)
        self.data, self.settings = data, self.requested
        self.learn(data, context or Context())
        return self

    def resolve(self, **values: Any) -> None:
        """Fill in those settings that are on auto."""
        open_values = {name: value for name, value in values.items() if getattr(self.settings, name) is None}
        self.settings = self.settings.model_copy(update=open_values)

    @property
    def needs_validation(self) -> bool:
        return any(getattr(self.requested, name) is None for name in self.validated)

    @property
    def approximation(self) -> str:
        """How `for_visitors` falls short of what the model would do with another history, if it does."""
        return ""

    @property
    def users_per_block(self) -> int:
        return block_height(self.data.n_items, self.scores_densely)

    def tiles(self, users: np.ndarray) -> Iterator[Tile]:
        scores = self.score(users)
        yield 0, scores if sparse.issparse(scores) else np.asarray(scores)

    def arrays(self) -> dict[str, np.ndarray]:
        arrays: dict[str, np.ndarray] = {}
        for name in self.stored:
            value = getattr(self, name)
            if sparse.issparse(value):
                arrays |= {f"{name}.{part}": np.asarray(getattr(value, part)) for part in _SPARSE_PARTS}
            else:
                arrays[name] = value
        return arrays

    def restore(self, data: Interactions, arrays: dict[str, np.ndarray]) -> Self:
        self.data = data
        for name in self.stored:
            if name in arrays:
                setattr(self, name, arrays[name])
            else:
                values, indices, starts, shape = (arrays[f"{name}.{part}"] for part in _SPARSE_PARTS)
                matrix = sparse.csr_array((values, indices, starts), shape=tuple(shape))
                # Kernels do not check bounds, and a run may come from someone else.
                matrix.check_format(full_check=True)
                setattr(self, name, matrix)
        return self


_SPARSE_PARTS = ("data", "indices", "indptr", "shape")


def strengths(data: Interactions, use_values: bool | None) -> sparse.csr_array:
    """The users x items matrix to learn from."""
    return data.log_values if (data.weights_were_set if use_values is None else use_values) else data.matrix
