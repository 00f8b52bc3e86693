"""What is known about each item and user, from tables and from columns of the log."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

from recsys_core.datasets.arrays import present
from recsys_core.datasets.ids import match_ids
from recsys_core.datasets.reading import cells, guessing, names
from recsys_core.datasets.reading.cells import Coded
from recsys_core.datasets.reading.log import Log
from recsys_core.datasets.reading.tables import Table
from recsys_core.datasets.recipe import Recipe, Role
from recsys_core.datasets.vocabulary import TEST
from recsys_core.errors import TailscopeError
from recsys_core.text import count, listed

_ROLES = {
    "item": ("title", "category", "tags", "text", "number", "price", "picture", "available"),
    "user": ("segment", "number"),
}
_NO_LABEL = {"(no genres listed)", "[]"}
_UNAVAILABLE = {"out of stock", "outofstock", "out_of_stock", "unavailable", "discontinued", "inactive", "sold out"}
_AVAILABLE = {"in stock", "instock", "in_stock", "available", "active"}


@dataclass
class Attributes:
    frame: pd.DataFrame
    """One row for each distinct id in the log, in the order of its codes."""
    notes: list[str]


def table_roles(table: Table, about: str, ids: pa.Array, recipe: Recipe) -> dict[str, Role]:
    """The role of every column of an item or user table. Exactly one is "id"."""
    named = [
        column for name, role in recipe.role.items() if role == "id" and (column := names.find(table.columns, name))
    ]
    named = named or names.best(table.columns, about) + [c for c in table.columns if names.simplify(c) == "id"]

    def matches(column: str) -> float:
        found = match_ids(pa.array(table.sample[column]), ids)
        return len(np.unique(found[found >= 0])) / min(len(ids), table.sample[column].nunique())

    key = max(named or table.columns, key=matches)
    if not matches(key):
        key = next((column for column in table.columns if matches(column) > 0.5), (named or table.columns)[0])
    roles: dict[str, Role] = {key: "id"}
    return roles | guessing.guess_roles(table, about, recipe, taken=[key])


def gather_attributes(log: Log, about: str, tables: list[Table], recipe: Recipe) -> Attributes:
    owner = log.coded[about]
    found: dict[str, list[pd.Series]] = defaultdict(list)
    notes: list[str] = []

    def collect(column: str, role: Role, owners: np.ndarray, values: Coded) -> None:
        if role in _ROLES[about]:
            key = f"{role}:{column}" if role in ("number", "segment") else "categories" if role == "category" else role
            found[key].append(_summarise(_tally(owners, values), column, role, recipe, notes))

    for table in tables:
        roles = table_roles(table, about, owner.values, recipe)
        roles = {column: role for column, role in roles.items() if role != "ignore"}
        coded = cells.read_coded(table, list(roles))
        ids = coded[next(iter(roles))]
        matched = match_ids(ids.values, owner.values)
        notes.append(_matching_note(table, about, ids.values, matched, owner.values))
        for column, role in roles.items():
            collect(column, role, ids.per_row(matched, -1), coded[column])
    # A given test file describes only the items and users that occur nowhere else.
    known = present(owner.codes[log.given != TEST], len(owner.values)) if log.inline else None
    owners = (
        owner.codes if known is None else np.where((log.given == TEST) & owner.per_row(known, False), -1, owner.codes)
    )
    for column, (role, values) in log.inline.items():
        if role != "number" or about == "item":
            collect(column, role, owners, values)
    frame = pd.DataFrame({"id": owner.series()})
    for key in sorted(found):
        frame[key] = _merge(key, found[key], frame.index)
    return Attributes(frame, notes)


def _matching_note(table: Table, about: str, ids: pa.Array, matched: np.ndarray, log_ids: pa.Array) -> str:
    n_matched = len(np.unique(matched[matched >= 0]))
    if not n_matched:
        raise TailscopeError(
            f"No id in {table.name} is among the log's {about}s. It has ids like {listed(ids[:3].to_pylist())}, and "
            f"the log has {listed(log_ids[:3].to_pylist())}. Ids are text, so 007 is not 7. If another column holds "
            "the ids, name it: --role COLUMN=id."
        )
    strangers = ids.filter(matched < 0)
    note = f"{table.name} describes {n_matched:,} of the log's {count(len(log_ids), about)}."
    if len(strangers):
        note += f" Not in the log: {count(len(strangers), 'id')}, such as {listed(strangers[:3].to_pylist())}."
    if table.rejected:
        note += f" {count(table.rejected.rows, 'row')} could not be read, such as {table.rejected.examples[0]}"
    return note


def _tally(owners: np.ndarray, values: Coded) -> pd.DataFrame:
    """How often each owner has each value."""
    filled = (owners >= 0) & (values.codes >= 0)
    width = max(len(values.values), 1)
    keys, uses = np.unique(owners[filled].astype(np.int64) * width + values.codes[filled], return_counts=True)
    return pd.DataFrame({"owner": keys // width, "value": values.values.take(keys % width).to_pandas(), "uses": uses})


def _summarise(tally: pd.DataFrame, column: str, role: Role, recipe: Recipe, notes: list[str]) -> pd.Series:
    """One value for each owner, or for labels one row for each of its labels."""
    if role in ("category", "tags"):
        return _labels(tally, column)
    if role in ("number", "price"):
        decimal = recipe.decimal or cells.decimal_mark({column: tally["value"]}, ask=role == "price")
        numbers = cells.parse_numbers(tally["value"], decimal)
        return pd.Series(numbers).groupby(tally["owner"]).median()
    if role == "available":
        return _availability(tally, column)
    if role == "picture":
        tally = tally[tally["value"].str.match("https?://")]
    if role == "segment":
        tally = tally.assign(value=cells.usual_spellings(tally["value"], tally["uses"].to_numpy()))
    if role == "title" and (conflicts := tally["owner"][tally["owner"].duplicated()].nunique()):
        notes.append(f"Items with more than one title, which take their most frequent: {conflicts:,}.")
    usual = tally.sort_values(["uses", "value"], ascending=[False, True]).drop_duplicates("owner")
    return usual.set_index("owner")["value"].str.replace(r"\s+", " ", regex=True)


def _labels(tally: pd.DataFrame, column: str) -> pd.Series:
    values = tally.set_index("owner")["value"]
    if guessing.is_flag(values):
        return values[values == "1"].replace("1", column)
    if values.str.fullmatch(r"\[.*\]").mean() > 0.5:
        values = values.str.replace(r"""["']\s*,\s*["']""", "|", regex=True).str.strip("[]\"'")
    marks = [" "] if column.endswith(":token_seq") else ["|"]
    if not values.str.contains(marks[0], regex=False).any():
        # "Home, Garden" is one label; "Comedy, Drama" is two, which shows in the parts being fewer than the wholes.
        marks += [m for m in ";," if values.str.split(m).explode().str.strip().nunique() < values.nunique()]
    labels = values.str.split(marks[-1], regex=False).explode().astype("str").str.strip()
    return labels[~cells.is_missing(labels) & ~labels.isin(_NO_LABEL)]


def _availability(tally: pd.DataFrame, column: str) -> pd.Series:
    words = tally["value"].str.lower()
    words = words.mask(words.isin(_AVAILABLE), "1").mask(words.isin(_UNAVAILABLE), "0")
    stock = cells.parse_numbers(words, "point")
    if (unclear := np.isnan(stock) & ~cells.is_missing(words)).any():
        raise TailscopeError(
            f"Cannot tell whether {tally['value'][unclear].iloc[0]!r} in the column {column} means available. "
            "Use yes and no, true and false, or a number in stock."
        )
    return pd.Series(~(stock <= 0)).groupby(tally["owner"]).any()


def _merge(key: str, sources: list[pd.Series], index: pd.Index) -> pd.Series:
    """Labels and texts from several columns add up; for anything else the first column that has a value wins."""
    values = pd.concat(sources)
    if key in ("categories", "tags"):
        labels = cells.usual_spellings(values).rename("label").rename_axis("owner").reset_index().drop_duplicates()
        labels = labels.sort_values("owner", kind="stable")
        starts = np.searchsorted(labels["owner"].to_numpy(dtype=np.int64), np.arange(len(index) + 1))
        flat = labels["label"].tolist()
        return pd.Series([flat[start:stop] for start, stop in pairwise(starts)], dtype=object)
    if key == "text" and len(sources) > 1:
        values = values.groupby(level=0).agg(" ".join)
    values = values.dropna()
    return values[~values.index.duplicated()].reindex(index, **({"fill_value": True} if key == "available" else {}))
