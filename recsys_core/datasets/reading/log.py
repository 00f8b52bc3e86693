"""Read a log, with the test and validation files of a given split, into typed columns. No row is dropped here."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recsys_core.datasets.ids import saved_as_floats, without_float_endings
from recsys_core.datasets.ledger import Drop
from recsys_core.datasets.reading import cells, guessing, names
from recsys_core.datasets.reading.cells import Coded, Encoder
from recsys_core.datasets.reading.sources import Sources
from recsys_core.datasets.reading.tables import Table
from recsys_core.datasets.reading.times import NO_TIME, TimeReader, time_reader
from recsys_core.datasets.recipe import LOG_ROLES, NO_COLUMN, Recipe, Role
from recsys_core.datasets.vocabulary import TEST, TRAIN, VALIDATION, Clock, show_time
from recsys_core.errors import TailscopeError
from recsys_core.parallel import spread
from recsys_core.progress import Progress, Update, silent
from recsys_core.text import listed

MOST_UNREADABLE_TIMES = 0.1


@dataclass
class Log:
    name: str
    columns: dict[str, str]
    """The column that plays each role."""
    coded: dict[str, Coded]
    """By role, for every role but time."""
    inline: dict[str, tuple[Role, Coded]]
    """Item and user attributes that are columns of the log itself."""
    given: np.ndarray
    """For each row, the part that its file stands for."""
    rejected: list[Drop]
    time: np.ndarray | None = None
    clock: Clock | None = None
    numbers: dict[str, np.ndarray] = field(default_factory=dict)
    """The distinct values and prices, parsed."""
    guesses: dict[str, str] = field(default_factory=dict)
    """Recipe options that reading has settled."""
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.given)

    def number(self, role: str) -> np.ndarray:
        return self.coded[role].per_row(self.numbers[role].astype(np.float32), np.nan)

    def show(self, row: int) -> str:
        shown = {role: column.text(row) or "(empty)" for role, column in self.coded.items() if role != "price"}
        if self.time is not None and self.clock != "order":
            shown["time"] = "(none)" if self.time[row] == NO_TIME else show_time(int(self.time[row]), self.clock)
        return ", ".join(f"{role} {text}" for role, text in shown.items())


def read_log(sources: Sources, recipe: Recipe, progress: Progress = silent) -> Log:
    table = sources.log
    columns = guessing.guess_log_columns(table, recipe)
    roles = guessing.guess_roles(table, "log", recipe, taken=list(columns.values()))
    roles = {column: role for column, role in roles.items() if role not in ("ignore", "id")}
    times = _time_reader(table, columns["time"], recipe) if "time" in columns else None
    wanted = {role: column for role, column in columns.items() if role != "time"} | {f":{c}": c for c in roles}
    encoders = {key: Encoder() for key in wanted}
    parts = [(part, t) for part, t in ((TRAIN, table), (VALIDATION, sources.validation), (TEST, sources.test)) if t]
    given: list[np.ndarray] = []
    lacking: dict[int, set[str]] = {}
    for part, source in parts:
        here = wanted | columns if source is table else _same_columns(source, wanted | columns, recipe)
        lacking[part] = set(columns) - set(here)
        for batch in source.scan(list(here.values())):
            rows = len(batch[here["item"]])
            arrays = {key: batch[here[key]] if key in here else pa.nulls(rows, pa.string()) for key in wanted | columns}
            spread(lambda job: job[0].add(job[1]), [(encoders[key], arrays[key]) for key in wanted])
            if times:
                times.read(arrays["time"])
            given.append(np.full(rows, part, dtype=np.int8))
            progress(Update(f"Reading {source.name}: {sum(map(len, given)):,} rows"))
        if not given or given[-1][0] != part:
            raise TailscopeError(f"{source.name} has no rows of data.")
    coded = dict(zip(encoders, spread(Encoder.finish, encoders.values()), strict=True))
    inline = {column: (role, coded.pop(f":{column}")) for column, role in roles.items()}
    log = Log(table.name, columns, coded, inline, np.concatenate(given), [t.rejected for _, t in parts if t.rejected])
    log.guesses = {role: columns.get(role, NO_COLUMN) for role in LOG_ROLES}
    _settle_ids(log, recipe)
    _settle_times(log, times, recipe, [part for part in lacking if "time" in lacking[part]])
    _settle_values(log, recipe, table.may_use_decimal_commas)
    pa.default_memory_pool().release_unused()
    return log


def _time_reader(table: Table, column: str, recipe: Recipe) -> TimeReader:
    reader = time_reader(column, table.sample[column], recipe.date_order)
    if reader is None:
        raise _unreadable_times(column, next((cell for cell in table.sample[column] if cell), ""))
    return reader


def _unreadable_times(column: str, example: str) -> TailscopeError:
    return TailscopeError(
        f"Cannot read the times in the column {column}, such as {example!r}. Write them like 2024-01-31 14:05:00, "
        "name another column with --time, or do without times: --time none."
    )


def _same_columns(table: Table, wanted: dict[str, str], recipe: Recipe) -> dict[str, str]:
    """A test file's columns: those named as in the log, and otherwise its own guess."""
    same = {key: found for key, column in wanted.items() if (found := names.find(table.columns, column))}
    if table.has_header and all(role in same for role in ("user", "item") if role in wanted):
        return same
    own = guessing.guess_log_columns(table, Recipe(date_order=recipe.date_order))
    return {role: column for role, column in own.items() if role in wanted} | ({} if table.has_header else same)


def _settle_ids(log: Log, recipe: Recipe) -> None:
    for role in ("user", "item"):
        if role in log.coded and saved_as_floats(log.coded[role].values):
            example = log.coded[role].values[0].as_py()
            log.coded[role] = log.coded[role].renamed(without_float_endings(log.coded[role].values))
            log.notes.append(
                f"The {role} ids were saved as decimals, such as {example}, and are read as whole numbers."
            )
    if "user" not in log.coded:
        log.coded["user"] = log.coded.pop("basket")
        log.notes.append(f"There is no user column, so each {log.columns['basket']} stands in for a user.")
    elif recipe.guests:
        if "basket" not in log.coded:
            raise TailscopeError("Guests need a column of order or visit ids. Name it: --basket.")
        user, basket = log.coded["user"], log.coded["basket"]
        guest = (user.codes < 0) & (basket.codes >= 0)
        prefix, nothing = pa.scalar("guest:", basket.values.type), pa.scalar("", basket.values.type)
        ids = pa.concat_arrays([user.values, pc.binary_join_element_wise(prefix, basket.values, nothing)])
        log.coded["user"] = Coded(np.where(guest, basket.codes + len(user.values), user.codes), ids)
        log.notes.append(f"In {guest.sum():,} rows without a user, {log.columns['basket']} stands in.")


def _settle_times(log: Log, reader: TimeReader | None, recipe: Recipe, parts_without: list[int]) -> None:
    if reader is None:
        if recipe.ordered:
            log.time, log.clock = np.arange(len(log), dtype=np.int64), "order"
        return
    log.clock = reader.clock
    log.time, reading = reader.finish()
    if reading != "plain":
        log.guesses["date_order"] = reading
    if unreadable := reader.unreadable[reading]:
        if (log.time == NO_TIME).sum() > max(2, MOST_UNREADABLE_TIMES * len(log)):
            raise _unreadable_times(reader.column, unreadable[0])
        log.notes.append(f"Not read as times: {listed(map(repr, dict.fromkeys(unreadable)), most=3)}.")
    # A held-out file needs no times of its own: it comes after everything else.
    log.time[np.isin(log.given, parts_without)] = log.time.max()


def _settle_values(log: Log, recipe: Recipe, doubt_points: bool) -> None:
    texts = {role: log.coded[role].series() for role in ("value", "price") if role in log.coded}
    by_column = {log.columns[role]: series for role, series in texts.items()}
    decimal = recipe.decimal or (cells.decimal_mark(by_column, doubt_points) if texts else "point")
    for role, series in texts.items():
        log.numbers[role] = cells.parse_numbers(series, decimal)
        if not np.isfinite(log.numbers[role]).any():
            raise TailscopeError(f"The column {log.columns[role]} holds no numbers, so it cannot be the {role}.")
        if role == "price" and (words := series[np.isnan(log.numbers[role]) & ~cells.is_missing(series)].tolist()):
            log.notes.append(f"Not read as prices, so without revenue: {listed(map(repr, words), most=3)}.")
    if "value" in log.coded:
        guess = guessing.guess_value_kind(log.columns["value"], log.numbers["value"])
        log.guesses["value_kind"] = recipe.value_kind or guess
    if "event" in log.coded:
        event = log.coded["event"]
        uses = np.bincount(event.codes + 1, minlength=len(event.values) + 1)[1:]
        spellings: pd.Series = cells.usual_spellings(event.series(), uses)
        log.coded["event"] = event.renamed(pa.array(spellings, event.values.type))
        log.guesses["purchase"] = recipe.purchase or guessing.guess_purchase(list(spellings)) or NO_COLUMN
