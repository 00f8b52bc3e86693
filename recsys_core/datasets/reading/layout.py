"""Settle the layout of delimited text on a sample, so that the real read can have every option explicit.

DuckDB's own sniffer silently misreads `::`, spaces, title rows and all-text tables without a header.
"""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from recsys_core.datasets.reading import names
from recsys_core.datasets.recipe import Recipe
from recsys_core.errors import TailscopeError

SEPARATOR_NAMES = {"\t": "tab", "::": "::", ";": "semicolon", ",": "comma", "|": "bar", " ": "space"}
_HEADER_WITHIN = 30
_TRIAL_LINES = 1_000
_DATA_LIKE = re.compile(r"[-+]?\d[\d\s.,:/+TZeE-]*")

Row = tuple[int, list[str]]
"""The number of the line on which a row starts, from 0, and its cells."""


@dataclass(frozen=True)
class Layout:
    separator: str
    quotes: bool
    skip: int
    """Lines above the first data row, the header included."""
    header: list[str] | None
    width: int
    lists: bool = False


@dataclass(frozen=True)
class _Parse:
    separator: str
    quotes: bool
    rows: list[Row]
    width: int
    regularity: float

    def known_names(self) -> int:
        return max((_known_names(cells) for _, cells in self.rows[:_HEADER_WITHIN]), default=0)


def settle_layout(name: str, lines: list[str], recipe: Recipe) -> Layout:
    start, separator = recipe.skip or 0, recipe.separator
    if excel_hint := re.fullmatch(r'"?sep=(.)"?\s*', lines[0]):
        start, separator = max(start, 1), separator or excel_hint[1]
    separator = {word: mark for mark, word in SEPARATOR_NAMES.items()}.get(separator or "", separator)
    separators = ["\t" if separator == r"\t" else separator] if separator else list(SEPARATOR_NAMES)
    parses = [_parse(lines[: start + _TRIAL_LINES], start, candidate, recipe.quotes) for candidate in separators]
    parses = [parse for parse in parses if parse.width > 1]
    if not parses:
        raise TailscopeError(f"{name} does not have two columns. If its separator is unusual, name it: --separator.")
    if lists := _as_lists(parses, recipe):
        return lists
    parse = _parse(lines, start, _most_plausible(parses).separator, recipe.quotes)
    rows = [(line, _widened(cells, parse)) for line, cells in parse.rows]
    rows = [row for row in rows if len(row[1]) >= parse.width]
    position = None if recipe.header is False else _find_header(rows, recipe.header)
    if position is None:
        first = next((line for line, cells in rows if _filled(cells) > 1), rows[0][0])
        return Layout(parse.separator, parse.quotes, first, None, parse.width)
    line, header = rows[position]
    skip = line + 1 + sum(cell.count("\n") for cell in header)
    return Layout(parse.separator, parse.quotes, skip, header[: parse.width], parse.width)


def _parse(lines: list[str], start: int, separator: str, quotes: bool | None) -> _Parse:
    # The csv module takes one character as its delimiter.
    mark = separator if len(separator) == 1 else "\x1f"
    marked = [line.strip() + "\n" if mark == " " else line.replace(separator, mark) for line in lines[start:]]
    reader = csv.reader(
        marked,
        delimiter=mark,
        skipinitialspace=True,
        strict=True,
        quoting=csv.QUOTE_NONE if quotes is False else csv.QUOTE_MINIMAL,
    )
    rows: list[Row] = []
    broken = 0
    while (line := reader.line_num) < len(marked):
        try:
            cells = [cell.strip() for cell in next(reader)]
        except csv.Error:
            broken += max(1, reader.line_num - line)
            continue
        if any(cells):
            rows.append((start + line, cells))
    widths = Counter(len(cells) for _, cells in rows)
    width = max(widths, key=lambda candidate: (candidate > 1, widths[candidate], candidate), default=0)
    parse = _Parse(separator, quotes is not False, rows, width, widths[width] / max(len(rows) + broken, 1))
    if broken and quotes is None:
        return max(parse, _parse(lines, start, separator, False), key=lambda candidate: candidate.regularity)
    return parse


def _widened(cells: list[str], parse: _Parse) -> list[str]:
    """A header may be one name short: rows end in a separator, or begin with a row name, as R writes them."""
    if len(cells) != parse.width - 1 or _known_names(cells) < 2:
        return cells
    return ["row", *cells] if parse.rows[-1][1][-1] else [*cells, ""]


def _most_plausible(parses: list[_Parse]) -> _Parse:
    """Dates and titles hold spaces, so a space separates only when nothing else does."""
    firm = [
        parse for parse in parses if parse.separator != " " and (parse.regularity >= 0.6 or parse.known_names() > 1)
    ]
    parses = firm or parses
    regular = max(parse.regularity for parse in parses)
    return max(parses, key=lambda parse: (parse.known_names() > 1, parse.regularity >= regular - 0.1, parse.width))


def _as_lists(parses: list[_Parse], recipe: Recipe) -> Layout | None:
    """Lists have lines of many lengths, no column names, and one line for each user."""
    parse = max(parses, key=lambda parse: sum(len(cells) > 1 for _, cells in parse.rows))
    users = [cells[0] for _, cells in parse.rows]
    ragged = all(other.regularity < 0.9 for other in parses)
    guessed = (
        (ragged or _one_pool(parse))
        and len(set(users)) == len(users)
        and not any(other.known_names() > 1 for other in parses)
    )
    if not (guessed if recipe.lists is None else recipe.lists):
        return None
    if parse.width == 2 and parse.regularity >= 0.9:
        return None
    return Layout(parse.separator, False, parse.rows[0][0] + bool(recipe.header), None, 2, lists=True)


def _one_pool(parse: _Parse) -> bool:
    """Whether the fields after the first all hold the same kind of id, as in top-k lists of one length."""
    items = [cells[1:] for _, cells in parse.rows if len(cells) == parse.width]
    if parse.width < 4 or len(items) < 3 or any(len(set(row)) < len(row) for row in items):
        return False
    later = {item for row in items for item in row[1:]}
    earlier = {item for row in items for item in row[:-1]}
    recur = min(sum(row[0] in later for row in items), sum(row[-1] in earlier for row in items))
    return recur > 0.2 * len(items) or parse.width > 10


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _known_names(cells: list[str]) -> int:
    has_data = any(_DATA_LIKE.fullmatch(cell) for cell in cells[:2])
    return 0 if has_data else len({cell for cell in cells if cell and names.is_known(cell)})


def _find_header(rows: list[Row], certain: bool | None) -> int | None:
    top = [cells for _, cells in rows[:_HEADER_WITHIN]]
    known = [_known_names(cells) for cells in top]
    if max(known) > 1:
        position = known.index(max(known))
        # A row of group names may stand right above the real names.
        below = top[position + 1 : position + 2]
        return position + bool(
            below and known[position + 1] == max(known) and _filled(below[0]) > _filled(top[position])
        )
    usual = Counter(_filled(cells) for _, cells in rows).most_common(1)[0][0]
    position = next((n for n, cells in enumerate(top) if _filled(cells) >= usual), 0)
    body = [cells for _, cells in rows[position + 1 :]]
    return position if certain or _stands_apart(top[position], body) else None


def _stands_apart(first: list[str], body: list[list[str]]) -> bool:
    """Whether an unfamiliar first row holds names rather than data."""
    columns = [[cell for cell in column if cell] for column in zip(*body, strict=False)]
    if any(cell in column for cell, column in zip(first, columns, strict=False)):
        return False
    if any(_DATA_LIKE.fullmatch(cell) for cell in first):
        return False
    for cell, column in zip(first, columns, strict=False):
        with_digits = sum(any(map(str.isdigit, value)) for value in column)
        if cell and with_digits > 0.9 * len(column) and not any(map(str.isdigit, cell)):
            return True
    # All text: a value of a column whose values nearly all recur would have recurred too.
    recurring = [sum(n for n in Counter(column).values() if n > 1) > 0.9 * len(column) for column in columns]
    return any(map(names.is_known, first)) or (len(recurring) > 1 and all(recurring))
