"""Read a log, with the test and validation files of a given split, into typed columns. No row is dropped here."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recsys_core.datasets.arrays import present
from recsys_core.datasets.ids import saved_as_floats, without_float_endings
from recsys_core.datasets.ledger import Drop
from recsys_core.datasets.reading import cells, guessing, names
from recsys_core.datasets.reading.cells import Coded, Encoder
from recsys_core.datasets.reading.sources import Sources
from recsys_core.datasets.reading.tables import Table, UnfoldedTable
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
    wanted = columns | {f":{column}": column for column in roles}
    files = [(TRAIN, table, wanted)]
    for part, other in ((VALIDATION, sources.validation), (TEST, sources.test)):
        files += [(part, other, _same_columns(other, table, wanted))] if other else []
    columns = {role: here[role] for _, _, here in reversed(files) for role in here if role in LOG_ROLES}
    encoders = {key: Encoder() for key in (columns | wanted) if key != "time"}
    given: list[np.ndarray] = []
    times = _Times(recipe.date_order)
    for part, source, here in files:
        source = one_item_per_row(source, here["item"], recipe)
        reader, rows = times.reader_for(source, here["time"]) if "time" in here else None, 0
        for batch in source.scan(list(here.values())):
            nothing = pa.nulls(len(batch[here["item"]]), pa.string())
            spread(
                lambda job: job[0].add(job[1]),
                [(one, batch.get(here.get(key, ""), nothing)) for key, one in encoders.items()],
            )
            if reader:
                reader.read(batch[here["time"]])
            rows += len(nothing)
            progress(Update(f"Reading {source.name}: {rows:,} rows"))
        if not rows:
            raise TailscopeError(f"{source.name} has no rows of data.")
        given.append(np.full(rows, part, dtype=np.int8))
        times.add(reader, rows)
    coded = dict(zip(encoders, spread(Encoder.finish, encoders.values()), strict=True))
    inline = {column: (role, coded.pop(f":{column}")) for column, role in roles.items()}
    rejected = [source.rejected for _, source, _ in files if source.rejected]
    log = Log(table.name, columns, coded, inline, np.concatenate(given), rejected, notes=times.notes)
    log.guesses = {role: wanted.get(role, NO_COLUMN) for role in LOG_ROLES}
    log.guesses |= {"date_order": times.date_order} if times.date_order else {}
    if times.parts:
        log.time, log.clock = np.concatenate(times.parts), times.clock
    elif recipe.ordered:
        log.time, log.clock = np.arange(len(log), dtype=np.int64), "order"
    _settle_ids(log)
    _settle_users(log, recipe)
    _settle_values(log, recipe, table.may_use_decimal_commas)
    pa.default_memory_pool().release_unused()
    return log


def one_item_per_row(table: Table, item_column: str, recipe: Recipe) -> Table:
    holds_lists = not table.is_lists and (
        guessing.holds_lists(table, item_column) if recipe.lists is None else recipe.lists
    )
    return UnfoldedTable(table, item_column) if holds_lists else table


@dataclass
class _Times:
    """The time columns of a log's files, each of which may be spelt in its own way."""

    date_order: str | None
    clock: Clock | None = None
    parts: list[np.ndarray] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def reader_for(self, table: Table, column: str) -> TimeReader:
        reader = time_reader(column, table.sample[column], self.date_order)
        if reader is None:
            raise _unreadable_times(column, next((cell for cell in table.sample[column] if cell), ""))
        if self.clock not in (None, reader.clock):
            raise TailscopeError(f"The log's times are {self.clock}s, but those of {table.name} are {reader.clock}s.")
        self.clock = reader.clock
        return reader

    def add(self, reader: TimeReader | None, rows: int) -> None:
        if reader is None:
            # A held-out file needs no times of its own: it comes after everything else.
            self.parts += [np.full(rows, max(part.max() for part in self.parts))] if self.parts else []
            return
        times, reading = reader.finish()
        self.parts.append(times)
        self.date_order = self.date_order if reading == "plain" else reading
        if unreadable := reader.unreadable[reading]:
            if (times == NO_TIME).sum() > max(2, MOST_UNREADABLE_TIMES * rows):
                raise _unreadable_times(reader.column, unreadable[0])
            self.notes.append(f"Not read as times: {listed(map(repr, dict.fromkeys(unreadable)), most=3)}.")


def _unreadable_times(column: str, example: str) -> TailscopeError:
    return TailscopeError(
        f"Cannot read the times in the column {column}, such as {example!r}. Write them like 2024-01-31 14:05:00, "
        "name another column with --time, or do without times: --time none."
    )


def _same_columns(table: Table, log: Table, wanted: dict[str, str]) -> dict[str, str]:
    """A held-out file's columns: those named or placed as in the log, and for the rest its own guess."""
    if not table.has_header and len(table.columns) == len(log.columns):
        return {key: table.columns[log.columns.index(column)] for key, column in wanted.items()}
    same = {
        key: found
        for key, column in wanted.items()
        if table.has_header and (found := names.find(table.columns, column))
    }
    own = guessing.guess_log_columns(table, Recipe(**{role: same[role] for role in LOG_ROLES if role in same}))
    if "user" in wanted and "user" not in own:
        raise TailscopeError(
            f"{table.name} needs the log's user column, {wanted['user']}. It has {listed(table.columns)}."
        )
    # Its labels count even if the log has none, since a row labelled 0 must not become a target.
    has_labels = names.rank(own.get("value", ""), "label") is not None
    return same | {role: column for role, column in own.items() if role in wanted or (role == "value" and has_labels)}


def _settle_ids(log: Log) -> None:
    for role in sorted(log.coded.keys() & {"user", "item"}):
        column = log.coded[role]
        floats = np.zeros(len(column.values), dtype=bool)
        if pc.any(pc.ends_with(column.values, ".0")).as_py():
            for part in np.unique(log.given):
                in_file = present(column.codes[log.given == part], len(floats))
                floats |= in_file & saved_as_floats(column.values.filter(in_file))
        if floats.any():
            log.coded[role] = column.renamed(pc.if_else(floats, without_float_endings(column.values), column.values))
            example = column.values[int(floats.argmax())].as_py()
            log.notes.append(
                f"The {role} ids were saved as decimals, such as {example}, and are read as whole numbers."
            )
    if "basket" in log.coded:
        baskets = log.coded["basket"].values
        log.coded["basket"] = log.coded["basket"].renamed(
            pc.if_else(cells.is_missing(baskets.to_pandas()), "", baskets)
        )


def _settle_users(log: Log, recipe: Recipe) -> None:
    if "user" in log.coded and len((user := log.coded["user"]).values) > 10:
        # Ids are text, so NA may be someone. But not the busiest user of all.
        busiest = user.values[int(np.bincount(user.codes + 1)[1:].argmax())]
        if busiest.as_py().lower() in cells.MISSING_MARKS:
            log.coded["user"] = user.renamed(pc.if_else(pc.equal(user.values, busiest), "", user.values))
            log.notes.append(f"{busiest.as_py()} in the user column is read as no user.")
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
        if log.guesses["purchase"] == NO_COLUMN and recipe.purchase is None:
            log.notes.append(
                f"No event type is named like a purchase, so all count as one: {listed(sorted(set(spellings)))}."
            )
