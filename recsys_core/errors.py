"""Errors whose message is written for the user."""

from pydantic import ValidationError


class TailscopeError(Exception):
    """Bad input or an impossible request. The command line and the pages show the message as it is."""


def plain_error(error: ValidationError, what: str) -> TailscopeError:
    """Restate pydantic's first complaint; `what` is the word for a field, such as "setting"."""
    problem = error.errors()[0]
    reason = problem["msg"].removeprefix("Value error, ")
    if not problem["loc"]:
        return TailscopeError(reason)
    name = problem["loc"][0]
    if problem["type"] == "extra_forbidden":
        return TailscopeError(f"There is no {what} called {name!r}.")
    return TailscopeError(f"The {what} {name} cannot be {problem['input']!r}: {reason[0].lower()}{reason[1:]}.")
