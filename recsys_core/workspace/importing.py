"""Another system's lists, and perhaps its vectors, as run files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recsys_core.datasets.arrays import offsets, order_by
from recsys_core.datasets.dataset import Dataset, holds
from recsys_core.datasets.reading import cells, guessing, names
from recsys_core.datasets.reading.cells import Coded
from recsys_core.datasets.reading.log import one_item_per_row
from recsys_core.datasets.reading.sources import Source, open_table
from recsys_core.datasets.reading.tables import Table
from recsys_core.datasets.recipe import NO_COLUMN, Recipe
from recsys_core.errors import TailscopeError
from recsys_core.ranking.lists import LIST_LENGTH, NO_ITEM, Lists
from recsys_core.ranking.ties import tie_places
from recsys_core.text import count, listed
from recsys_core.workspace.run_files import RunInfo, array_digest, write_run
from recsys_core.workspace.storage import short_digest


def import_run(
    dataset: Dataset,
    name: str,
    lists: Source,
    columns: dict[str, str],
    vectors: dict[str, Source],
    folder: Path,
    scratch: Path,
) -> RunInfo:
    """`vectors` holds a source for "item", "user", both or neither. `columns` may name columns by role."""
    notes: list[str] = []
    ranked = _read_lists(dataset, open_table(lists, Recipe(), scratch, "lists"), columns, notes)
    arrays = {
        f"{kind}_vectors": _read_vectors(
            dataset, kind, open_table(source, Recipe(lists=False), scratch, "vector"), notes
        )
        for kind, source in vectors.items()
    }
    info = RunInfo(
        id=short_digest(
            dataset.name, dataset.info.digest, name, array_digest(ranked.items, ranked.scores, *arrays.values())
        ),
        label=name,
        dataset=dataset.name,
        dataset_digest=dataset.info.digest,
        origin="imported",
        model="imported",
        length=int(np.median(ranked.own[ranked.own > 0])),
        has_vectors="item_vectors" in arrays,
        notes=notes,
    )
    write_run(folder, dataset, info, ranked, arrays)
    return info


def _indices(dataset: Dataset, kind: str, ids: Coded, table: Table, notes: list[str]) -> np.ndarray:
    found = dataset.find(kind, ids.values)
    examples = listed(ids.values.filter(found < 0)[:3].to_pylist())
    if (found < 0).all():
        known = listed((dataset.users if kind == "user" else dataset.items)["id"][:3])
        raise TailscopeError(
            f"No {kind} id in {table.name} is in {dataset.name}. It has ids like {examples}, not {known}."
        )
    if unknown := int((found < 0).sum()):
        notes.append(f"{table.name}: {count(unknown, f'unknown {kind} id')}, such as {examples}.")
    return ids.per_row(found, -1)


def _read_scores(table: Table, coded: dict[str, Coded], columns: dict[str, str], notes: list[str]) -> np.ndarray:
    """Higher is better. A rank r becomes the score 1/r."""
    users = coded[columns["user"]].codes
    if table.is_lists:
        return np.asarray(1 / (1 + pd.Series(users).groupby(users).cumcount()))
    others = [column for column in coded if column not in columns.values()]
    ranks = [columns["rank"]] if "rank" in columns else [] if "score" in columns else names.best(others, "rank")
    scores = [columns["score"]] if "score" in columns else names.best(others, "prediction")
    column = next(iter(ranks + scores + (others if len(others) == 1 else [])), None)
    if column is None:
        raise TailscopeError(
            f"{table.name} needs a column called rank or score. It has {listed(table.columns)}. Name one: "
            "--rank or --score."
        )
    texts = coded[column].series().str.replace(r"^([-+]?)inf(inity)?$", r"\g<1>3e38", regex=True, case=False)
    numbers = coded[column].per_row(cells.parse_numbers(texts, cells.decimal_mark({column: texts})), np.nan)
    if np.isnan(numbers).any():
        row = int(np.isnan(numbers).argmax())
        raise TailscopeError(
            f"In row {row + 1:,} of {table.name}, the {column} {coded[column].text(row)!r} is not a number."
        )
    is_rank = bool(ranks)
    if not ranks and not scores:
        lists = pd.Series(numbers).groupby(users).agg(["min", "max", "size"])
        is_rank = bool((lists["min"].isin([0, 1]) & (lists["max"] - lists["min"] == lists["size"] - 1)).mean() > 0.9)
        notes.append(f"{column.capitalize()} is read as {'ranks, lowest' if is_rank else 'scores, highest'} first.")
    return 1 / (1 + numbers - min(numbers.min(), 1)) if is_rank else numbers


def _read_lists(dataset: Dataset, table: Table, named: dict[str, str], notes: list[str]) -> Lists:
    only_ids = dict.fromkeys(("time", "value", "basket", "event", "price"), NO_COLUMN)
    ids = {kind: named[kind] for kind in ("user", "item") if kind in named}
    columns = guessing.guess_log_columns(table, Recipe(**only_ids, **ids))
    columns |= {role: table.column(name) for role, name in named.items()}
    table = one_item_per_row(table, columns["item"], Recipe())
    coded = cells.read_coded(table, table.columns)
    scores = _read_scores(table, coded, columns, notes)
    user, item = (_indices(dataset, kind, coded[columns[kind]], table, notes) for kind in ("user", "item"))
    stage, n_users = dataset.test, dataset.test.history.n_users
    usable = (user >= 0) & (user < n_users)
    user, item, scores = user[usable], item[usable], scores[usable]
    # An unknown item keeps its place, as a miss: the user was shown it. It is NO_ITEM, the last entry of `allowed`.
    known = holds(stage.excluded, user, item.clip(0)) & (item != NO_ITEM)
    allowed = np.pad(stage.candidates, (0, len(dataset.items) - len(stage.candidates) + 1), constant_values=True)
    barred = ~known & ~allowed[item]
    order = order_by(user, -scores, -tie_places(len(dataset.items))[item])
    order = order[~(known | barred)[order]]
    repeated = pd.DataFrame({"user": user[order], "item": item[order]}).duplicated().to_numpy() & (
        item[order] != NO_ITEM
    )
    order = order[~repeated]
    if not len(order):
        raise TailscopeError(f"Nothing is left of {table.name}: it lists only items that its users already had.")
    starts = offsets(user[order], n_users)
    place = np.arange(len(order)) - starts[user[order]]
    order, place = order[place < LIST_LENGTH], place[place < LIST_LENGTH]
    shape = (n_users, LIST_LENGTH)
    own = np.diff(starts).clip(max=LIST_LENGTH).astype(np.int32)
    lists = Lists(np.full(shape, NO_ITEM, dtype=np.int32), np.zeros(shape, dtype=np.float32), own)
    lists.items[user[order], place], lists.scores[user[order], place] = item[order], scores[order]
    tallies = {
        "Known items taken out of the lists": known.sum(),
        "Items taken out because they are not candidates": barred.sum(),
        "Repeats within a list taken out": repeated.sum(),
        "Rows that could not be read": table.rejected.rows if table.rejected else 0,
        "Test users without a list, who score 0": (own[stage.evaluated_users] == 0).sum(),
    }
    notes += [f"{what}: {number:,}." for what, number in tallies.items() if number]
    return lists


def _read_vectors(dataset: Dataset, kind: str, table: Table, notes: list[str]) -> np.ndarray:
    """From an id column and either one column for each number or one column of lists. Those left out are zero."""
    key = next(iter(names.best(table.columns, kind)), names.find(table.columns, "id") or table.columns[0])
    others = [column for column in table.columns if column != key]
    batches = list(table.scan(others) if others else [])
    if not batches or table.rejected:
        raise TailscopeError(f"{table.name} must have the same number of values in every row, and at least one row.")
    ids = cells.read_coded(table, [key])[key]
    numbers = [pa.chunked_array([batch[column] for batch in batches]) for column in others]
    if len(numbers) == 1:
        numbers = [pc.list_flatten(pc.split_pattern_regex(pc.utf8_trim(numbers[0], "[] "), r"[|,\s]+"))]
    try:
        values = np.column_stack(
            [pc.cast(pc.utf8_trim_whitespace(column), pa.float32()).to_numpy() for column in numbers]
        )
        values = values.reshape(len(ids.codes), -1)
    except ValueError:
        raise TailscopeError(f"{table.name} must hold an id and then only numbers, as many in every row.") from None
    if not np.isfinite(values).all():
        raise TailscopeError(f"{table.name} has a value that is empty or not finite.")
    rows = _indices(dataset, kind, ids, table, notes)
    vectors = np.zeros((len(dataset.users if kind == "user" else dataset.items), values.shape[1]), dtype=np.float32)
    vectors[rows[rows >= 0]] = values[rows >= 0]
    return vectors
