"""Errors whose message is written for the user."""

from errno import ENOSPC
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class TailscopeError(Exception):
    """Bad input or an impossible request. The command line and the pages show the message as it is."""


def plain_message(error: BaseException) -> str:
    """For what is no fault of the program: bad input, and a lack of memory or disk. Otherwise empty."""
    if isinstance(error, TailscopeError):
        return str(error)
    # Torch and DuckDB have errors of their own for it.
    if isinstance(error, MemoryError) or "OutOfMemory" in type(error).__name__ or "DefaultCPUAllocator" in str(error):
        return "It ran out of memory. Use a smaller width, or add the dataset again with a sample of its users."
    return "The disk is full. Free some space, and try again." if getattr(error, "errno", None) == ENOSPC else ""


def plain_error(error: "ValidationError", what: str) -> TailscopeError:
    """Restate pydantic's first complaint; `what` is the word for a field, such as "setting"."""
    problem = error.errors()[0]
    reason = problem["msg"].removeprefix("Value error, ")
    if not problem["loc"]:
        return TailscopeError(reason)
    name = problem["loc"][0]
    if problem["type"] == "extra_forbidden":
        return TailscopeError(f"There is no {what} called {name!r}.")
    return TailscopeError(f"The {what} {name} cannot be {problem['input']!r}: {reason[0].lower()}{reason[1:]}.")
