"""How long work reports on itself. The core never prints."""

from collections.abc import Callable
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Point:
    """Of a learning curve."""

    step: int
    loss: float | None
    validation: float | None = None
    stage: str = ""
    alignment: float | None = None
    uniformity: float | None = None


@dataclass(frozen=True)
class Update:
    message: str
    share: float | None = None
    """How much of the work is done, from 0 to 1, when that is known."""
    point: Point | None = None


Progress = Callable[[Update], None]


def silent(update: Update) -> None:
    """The default listener."""


def continued(progress: Progress, steps_before: int) -> Progress:
    """For a later phase of one fit, so that its curve follows on from the earlier one."""

    def report(update: Update) -> None:
        point = update.point and replace(update.point, step=update.point.step + steps_before)
        progress(replace(update, point=point))

    return report
