"""How long work reports on itself. The core never prints."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Point:
    """Of a learning curve."""

    step: int
    loss: float | None
    validation: float | None = None
    stage: str = ""


@dataclass(frozen=True)
class Update:
    message: str
    share: float | None = None
    """How much of the work is done, from 0 to 1, when that is known."""
    point: Point | None = None


Progress = Callable[[Update], None]


def silent(update: Update) -> None:
    """The default listener."""
