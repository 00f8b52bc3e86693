"""Small helpers for sentences."""

from collections.abc import Iterable
from itertools import accumulate
from unicodedata import east_asian_width


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(words: Iterable[str], joiner: str = "and", most: int = 30) -> str:
    names = list(words)
    if len(names) > most:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return f"{', '.join(names[:-1])} {joiner} {names[-1]}" if len(names) > 1 else "".join(names)


def shorten(text: str, length: int = 60) -> str:
    """To about the room of so many Latin letters. A Korean, Chinese or Japanese one takes two."""
    if not text.isascii():
        widths = accumulate(1 + (east_asian_width(letter) in "WF") for letter in text[: length + 1])
        length = sum(width <= length for width in widths)
    return text if len(text) <= length else text[: length - 1] + "…"


def percent(share: float) -> str:
    """Whole percentages, with a decimal where rounding would hide that a share is not none or all."""
    return f"{share:.1%}" if 0 < share < 0.095 or 0.99 < share < 1 else f"{share:.0%}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def size(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{max(n_bytes / 1e6, 1):.0f} MB"
