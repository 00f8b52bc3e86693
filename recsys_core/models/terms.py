"""Items' attributes, and typed queries, as terms."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

import pandas as pd

WORDS, LABELS = ("title", "text"), ("categories", "tags")
CONTENT = (*WORDS, *LABELS)
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"
_WORD = re.compile(rf"([{_UNSPACED}]+)|([^\W_{_UNSPACED}]{{2,}})")


def words(text: str) -> Iterator[str]:
    """Korean joins particles to words, and Chinese and Japanese use no spaces, so these go by pairs of characters."""
    for unspaced, word in _WORD.findall(unicodedata.normalize("NFKC", text).casefold()):
        yield from [word] if word else (unspaced[n : n + 2] for n in range(max(len(unspaced) - 1, 1)))


def label_term(label: str) -> str:
    """Kept apart from words: the genre War is not the word in a title."""
    return "#" + " ".join(label.casefold().split())


def item_terms(items: pd.DataFrame, columns: tuple[str, ...]) -> list[list[str]]:
    terms: list[list[str]] = [[] for _ in range(len(items))]
    for column in (column for column in columns if column in items):
        cells = items[column].fillna("") if column in WORDS else items[column]
        for found, cell in zip(terms, cells, strict=True):
            found.extend(words(cell) if column in WORDS else map(label_term, cell))
    return terms


def query_terms(query: str) -> list[str]:
    """Any word or two of a query may be a label."""
    parts = query.replace(",", " ").split()
    phrases = [*parts, *map(" ".join, pairwise(parts))]
    return [*words(query), *map(label_term, phrases)]
