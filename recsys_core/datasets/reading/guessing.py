"""Which column plays which role, from names first and contents second."""

import re

import numpy as np
import pandas as pd

from recsys_core.datasets.ids import label_key
from recsys_core.datasets.reading import names
from recsys_core.datasets.reading.cells import is_missing, mostly_numbers
from recsys_core.datasets.reading.tables import Table
from recsys_core.datasets.reading.times import time_reader
from recsys_core.datasets.recipe import LOG_ROLES, NO_COLUMN, Recipe, Role, ValueKind
from recsys_core.errors import TailscopeError
from recsys_core.text import listed

_VALUE_NAMES = ("rating", "amount", "label", "value")
_NOT_WHEN_IT_HAPPENED = re.compile("release|birth|signup|join|regist|publish|expir|updated|modified|ship|deliver")
_PURCHASES = (
    r"purchased?|buy|bought|구매",
    r"transaction|order(ed)?|sale",
    r"(order|purchase|checkout)[ _-](completed?|placed)",
)


def guess_log_columns(table: Table, recipe: Recipe) -> dict[str, str]:
    """The column for each role that has one. What the recipe names is taken as given."""
    named = {role: getattr(recipe, role) for role in LOG_ROLES if getattr(recipe, role) is not None}
    found = {role: table.column(name) for role, name in named.items() if name != NO_COLUMN}
    if "user" in found and found["user"] == found.get("item"):
        raise TailscopeError(f"The column {found['user']} cannot be both the user and the item.")

    def free() -> list[str]:
        return [column for column in table.columns if column not in found.values() and column not in recipe.role]

    def take(role: str, candidates: list[str]) -> None:
        if role not in named and role not in found:
            column = next((column for column in candidates if _fits(table, column, role)), None)
            found.update({role: column} if column else {})

    def unfamiliar() -> list[str]:
        return [column for column in free() if not names.is_known(column) and not _numbers_the_rows(table, column)]

    # Real dates go before a column that is only named like a time, such as a month's number or a duration.
    take("time", [column for column in names.best(free(), "time") + unfamiliar() if _holds_dates(table, column)])
    for role in LOG_ROLES:
        kinds = _VALUE_NAMES if role == "value" else [role]
        take(role, [column for kind in kinds for column in names.best(free(), kind)])
    nothing_familiar = not found.keys() - {"time"}
    for role in ("user", "item"):
        take(role, names.hinting(free(), role))
    take("item", names.best(free(), "title"))
    if "basket" in found:
        named.setdefault("user", NO_COLUMN)
    # Position decides only where names say nothing, or leave no choice.
    lacking = [role for role in ("user", "item") if role not in found and role not in named]
    if len(unfamiliar()) == len(lacking) or (nothing_familiar and len(lacking) == 2):
        for role in lacking:
            take(role, unfamiliar())
    if nothing_familiar and found.keys() >= {"user", "item"}:
        if {found["user"], found["item"]} == set(table.columns[:2]):
            take("value", free()[:1])
        if not table.has_header and len(table.columns) == 4 and "value" in found:
            take("time", free())
    for role in ("user", "item"):
        if role not in found and not (role == "user" and "basket" in found):
            raise TailscopeError(
                f"Cannot tell which column of {table.name} is the {role}. It has {listed(table.columns)}. "
                f"Name it: --{role}."
            )
    return found


def _fits(table: Table, column: str, role: str) -> bool:
    sample = table.sample[column]
    if role in ("user", "item", "basket"):
        return True
    if role == "time":
        # A column of digits that is named as a time and cannot be read must be reported, not passed over.
        return time_reader(column, sample) is not None or bool(
            sample.str.contains(r"\d.*\d{3}|\d{3}.*\d").mean() > 0.5 and names.rank(column, "time") is not None
        )
    return 0 < sample[sample != ""].nunique() <= 50 if role == "event" else mostly_numbers(sample)


def _holds_dates(table: Table, column: str) -> bool:
    sample = table.sample[column]
    is_named = names.rank(column, "time") is not None
    if not is_named and _NOT_WHEN_IT_HAPPENED.search(column.lower()):
        return False
    if not is_named and mostly_numbers(sample) and not sample.str.contains(r"\..*\.").any():
        # Large numbers are times only under a name that hints at it, or after the ids of a file without names.
        hinted = re.search("time|date|_at$|_ts$", column.lower())
        if not hinted and (any(map(names.is_known, table.columns)) or table.columns.index(column) < 2):
            return False
    reader = time_reader(column, sample)
    return reader is not None and reader.clock == "date"


def _numbers_the_rows(table: Table, column: str) -> bool:
    """An index that a tool saved along with the data."""
    cells = table.sample[column]
    counts_up = any((cells == np.arange(first, first + len(cells)).astype(str)).all() for first in (0, 1))
    return table.has_header and len(table.columns) > 2 and len(cells) > 2 and counts_up


def guess_value_kind(column: str, values: np.ndarray) -> ValueKind:
    values = values[np.isfinite(values)]
    if names.rank(column, "amount") is not None:
        return "amount"
    if np.isin(values, (-1, 0, 1)).all():
        return "label"
    if names.rank(column, "rating") is not None:
        return "rating"
    return "rating" if values.min() >= 0 and values.max() <= 10 else "amount"


def guess_purchase(event_types: list[str]) -> str | None:
    matches = (
        event for pattern in _PURCHASES for event in sorted(event_types) if re.fullmatch(pattern, label_key(event))
    )
    return next(matches, None)


def holds_lists(table: Table, column: str) -> bool:
    """Whether each cell of the item column holds several items."""
    cells = table.sample[column]
    plural = names.simplify(column).endswith(("items", "products", "ids"))
    spaced_ids = (
        not table.has_header and len(table.columns) == 2 and cells.str.fullmatch(r"\w*\d\w*( \w*\d\w*)+").mean() > 0.3
    )
    return bool(
        column in table.list_columns
        or cells.str.fullmatch(r"\[.*\]").mean() > 0.9
        or spaced_ids
        or (plural and cells.str.contains("[ ,;|]").any())
    )


def guess_roles(table: Table, about: str, recipe: Recipe, taken: list[str]) -> dict[str, Role]:
    """Attribute roles for a table `about` "item", "user" or "log", apart from the columns that are `taken`.

    Pictures and availability are never guessed: one makes the browser call other hosts, the other changes results.
    """
    given = {names.find(table.columns, column): role for column, role in recipe.role.items()}
    roles = {column: role for column, role in given.items() if column and column not in taken}
    free = [column for column in table.columns if column not in taken and column not in roles]
    free = [column for column in free if not is_missing(table.sample[column]).all()]
    by_name: dict[str, list[Role]] = {
        "item": ["title", "category", "tags", "text", "price"],
        "user": ["segment"],
        "log": ["title", "category", "text", "segment"],
    }
    for role in by_name[about]:
        columns = names.best(free, role)
        if role not in roles.values():
            roles |= dict.fromkeys(columns if role in ("segment", "text") else columns[:1], role)
    if about != "log":
        roles |= {column: _role_by_contents(table, column, about) for column in free if column not in roles}
        _settle_categories(table, roles, named=set(given))
    texts = [column for column, role in roles.items() if role == "text" and column not in given]
    if "title" not in roles.values() and texts and table.sample[texts[0]].str.len().median() < 100:
        roles[texts[0]] = "title"
    return {column: roles.get(column, "ignore") for column in table.columns if column not in taken}


def is_flag(cells: pd.Series) -> bool:
    return bool(cells.isin(["0", "1", ""]).all())


def _role_by_contents(table: Table, column: str, about: str) -> Role:
    cells = table.sample[column]
    cells = cells[~is_missing(cells)]
    few = cells.nunique() <= min(50, max(2, len(cells) // 2))
    if len(cells) == len(table.sample) > 5 and cells.nunique() == 1:
        return "ignore"
    if cells.str.match("https?://").mean() > 0.5 or re.search(r"(\b|_)[iI][dD]\b|[a-z]Id$", column):
        return "ignore"
    if about == "user":
        return "segment" if few and cells.nunique() <= 25 else "number" if mostly_numbers(cells) else "ignore"
    if mostly_numbers(cells):
        return "number"
    if time_reader(column, cells.iloc[:50]):
        return "ignore"
    return "tags" if few or cells.str.contains("|", regex=False).mean() > 0.2 else "text"


def _settle_categories(table: Table, roles: dict[str, Role], named: set[str | None]) -> None:
    """Without a column named for them, categories are a set of 0/1 columns, or else the first list of labels."""
    if "category" in roles.values():
        return
    guessed = {column: role for column, role in roles.items() if column not in named}
    flags = [column for column, role in guessed.items() if role == "number" and is_flag(table.sample[column])]
    if len(flags) >= 3 and table.has_header:
        roles.update(dict.fromkeys(flags, "category"))
    elif not table.has_header:
        roles.update(dict.fromkeys([column for column, role in guessed.items() if role == "tags"][:1], "category"))
