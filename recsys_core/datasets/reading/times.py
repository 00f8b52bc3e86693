"""Times in common spellings as 64-bit nanoseconds, so that their order is kept exactly."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recsys_core.datasets.arrays import database
from recsys_core.datasets.reading.cells import is_missing
from recsys_core.datasets.vocabulary import DAY, SECOND, Clock
from recsys_core.errors import TailscopeError

NO_TIME = np.iinfo(np.int64).min

_SINCE_1990 = 631_152_000 * SECOND
_NUMBER = r"[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?"
_ISO = r"\d{4}[-/]\d{1,2}[-/]\d{1,2}([T ]+\d{1,2}:\d\d(:\d\d(\.\d+)?)?)? ?(Z|UTC|[-+]\d\d:?(\d\d)?)?"
_TIMES_OF_DAY = [
    "",
    " %H:%M",
    " %H:%M:%S",
    " %H:%M:%S.%n",
    " %H:%M:%S,%n",
    " %I:%M %p",
    " %I:%M:%S %p",
    " %H:%M:%S %z",
    " %H:%M:%S%z",
]
_TIMES_OF_DAY += [f",{time}" for time in (" %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")]
_YEARS = ("%y", "%Y")
_DATES = {
    "day-first": [f"%d{mark}%m{mark}{year}" for mark in "/.-" for year in _YEARS],
    "month-first": [f"%m{mark}%d{mark}{year}" for mark in "/.-" for year in _YEARS],
    "plain": [
        *("%d/%b/%Y:%H:%M:%S %z", "%a %b %d %H:%M:%S %z %Y", "%Y%m%dT%H%M%SZ", "%Y%m%dT%H%M%S"),
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y. %m. %d.", "%Y. %m. %d", "%Y년 %m월 %d일", "%Y-%m", "%a, %d %b %Y"),
        *(f"%d{mark}{month}{mark}{year}" for mark in " -" for month in ("%b", "%B") for year in _YEARS),
        *(f"{month} %d{comma} %Y" for month in ("%b", "%B") for comma in (",", "")),
    ],
}
_IN_RANGE = "CASE WHEN year({0}) BETWEEN 1678 AND 2261 THEN epoch_ns({0}) END"
# A cast to TIMESTAMP_NS keeps nanoseconds but ignores an offset, so the offset is taken off here.
_WITH_OFFSET = r"""
    epoch_ns(TRY_CAST(regexp_replace(t, '(:\d\d(\.\d+)?) ?[-+]\d\d:?(\d\d)?$', '\1') AS TIMESTAMP_NS))
    - coalesce(TRY_CAST(regexp_extract(t, ':[\d.]+ ?([-+]\d\d):?(\d\d)?$', 1) AS BIGINT) * 3600000000000, 0)
    - coalesce(TRY_CAST(regexp_replace(regexp_extract(t, ':[\d.]+ ?([-+]\d\d:?\d\d)$', 1), '\d\d:?', '') AS BIGINT)
        * 60000000000, 0)"""
_FROM_ISO = f"""CASE WHEN regexp_matches(t, '[pP][mM]$|[aA][mM]$') THEN NULL
    WHEN contains(t[11:], '+') OR contains(t[11:], '-') THEN {_WITH_OFFSET}
    ELSE epoch_ns(TRY_CAST(t AS TIMESTAMP_NS)) END"""


@dataclass
class TimeReader:
    """Reads one column batch by batch. Where day and month could swap it keeps both readings, until the end."""

    column: str
    clock: Clock
    expressions: dict[str, str]
    """SQL over the text `t`, for each possible reading."""
    batches: dict[str, list[np.ndarray]] = field(default_factory=lambda: defaultdict(list))
    unreadable: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    example: str = ""
    cast_to: pa.DataType | None = None
    unit: int = 1
    """Nanoseconds in one step of `cast_to`."""
    mixed_units: bool = False
    """Each number's size tells its unit, as it does for present-day epoch times."""

    def read(self, texts: pa.Array) -> None:
        if self.cast_to:
            # Arrow is ten times faster on a batch in which every cell is in the plainest form, and refuses any other.
            with suppress(pa.ArrowInvalid):
                times = pc.multiply_checked(texts.cast(self.cast_to).cast(pa.int64()), self.unit)
                if not (self.mixed_units and pc.any(pc.less(times, _SINCE_1990)).as_py()):
                    self.batches["plain"].append(times.fill_null(NO_TIME).to_numpy())
                    return
        with database() as connection:
            connection.register("texts", pa.table({"raw": texts}))
            for reading, expression in self.expressions.items():
                query = f"SELECT coalesce(TRY({expression}), {NO_TIME})::BIGINT FROM (SELECT trim(raw) AS t FROM texts)"
                (times,) = connection.execute(query).fetchnumpy().values()
                self.batches[reading].append(np.asarray(times))
                failed = texts.filter(times == NO_TIME).to_pandas().fillna("").str.strip()
                self.unreadable[reading].extend(failed[~is_missing(failed)].iloc[:1000])

    def finish(self) -> tuple[np.ndarray, str]:
        """The times, NO_TIME where there is none, and the reading that gave them."""
        times = {reading: np.concatenate(batches) for reading, batches in self.batches.items()}
        self.batches.clear()
        best, *others = sorted(times, key=lambda reading: int((times[reading] == NO_TIME).sum()))
        for other in others:
            only_other = ((times[best] == NO_TIME) & (times[other] != NO_TIME)).any()
            only_best = ((times[best] != NO_TIME) & (times[other] == NO_TIME)).any()
            if only_other:
                raise AmbiguousDatesError(
                    f"The column {self.column} mixes day-first and month-first dates, such as "
                    f"{self.unreadable[other][0]} and {self.unreadable[best][0]}. Mend the file, or keep one kind: "
                    "--date-order day-first or --date-order month-first."
                )
            if not only_best and (times[best] != times[other]).any():
                raise AmbiguousDatesError(
                    f"In the column {self.column}, dates such as {self.example} can be read day first or month first. "
                    "Say which: --date-order day-first or --date-order month-first."
                )
        return times[best], best


class AmbiguousDatesError(TailscopeError):
    """The pages answer this one with a question."""


def time_reader(column: str, sample: pd.Series, date_order: str | None = None) -> TimeReader | None:
    """None where the sample does not hold times."""
    filled = sample[~is_missing(sample)].drop_duplicates()
    if filled.empty:
        return None
    numeric = filled.str.fullmatch(_NUMBER)
    if numeric.mean() > 0.5:
        return _number_reader(column, pd.to_numeric(filled[numeric].str.replace(",", ".")))
    if filled.str.fullmatch(_ISO).all():
        return TimeReader(column, "date", {"plain": _FROM_ISO}, cast_to=pa.timestamp("ns"))
    texts = filled[filled.str.contains(r"\d") & (filled.str.len() < 50)]
    if len(texts) < len(filled) / 2:
        return None
    spellings, share = _spellings(texts.iloc[:: 1 + len(texts) // 200])
    if share < 0.5:
        return None
    swappable = [date for date in spellings if date not in _DATES["plain"]]
    orders = [date_order] if date_order else ["day-first", "month-first"] if swappable else ["plain"]
    expressions = {}
    for order in orders:
        dates = [date for date in spellings if date in _DATES["plain"]]
        dates += [date for date in _DATES[order] if {date, _swapped(date)} & set(swappable)]
        expressions[order] = _from_spellings(dates)
    return TimeReader(column, "date", expressions, example=str(filled.iloc[0]))


def _with_times(date: str) -> list[str]:
    return [date] if "%H" in date else [date + time for time in _TIMES_OF_DAY]


def _swapped(date: str) -> str:
    return date.translate(str.maketrans("dm", "md"))


def _from_spellings(dates: list[str]) -> str:
    formats = [spelling for date in dates for spelling in _with_times(date)]
    if not formats:
        return _FROM_ISO
    # Formats with nanoseconds or an offset give other types than the rest, so each kind is tried apart.
    kinds = [[f for f in formats if ("%n" in f, "%z" in f) == kind] for kind in ((0, 0), (1, 0), (0, 1))]
    attempts = [_IN_RANGE.format(f"try_strptime(t, {kind})") for kind in kinds if kind]
    return f"coalesce({', '.join(attempts)}, CASE WHEN regexp_matches(t, '^\\d{{4}}') THEN {_FROM_ISO} END)"


def _spellings(texts: pd.Series) -> tuple[list[str], float]:
    """The date formats that occur among `texts`, and the share of them that some format reads."""
    dates = [date for group in _DATES.values() for date in group]
    tests = [f"year(try_strptime(t, {_with_times(date)})) > 1677" for date in dates]
    with database() as connection:
        connection.register("texts", pa.table({"t": pa.array(texts)}))
        fits = connection.execute(f"SELECT {', '.join(f'coalesce(TRY({test}), false)' for test in tests)} FROM texts")
        matrix = np.array(fits.fetchall(), dtype=bool)
    readable = matrix.any(axis=1) | texts.str.fullmatch(_ISO).to_numpy()
    return [date for date, fit in zip(dates, matrix.T, strict=True) if fit.any()], float(readable.mean())


def _number_reader(column: str, numbers: pd.Series) -> TimeReader:
    for digits, spelling in ((8, "%Y%m%d"), (10, "%Y%m%d%H"), (12, "%Y%m%d%H%M"), (14, "%Y%m%d%H%M%S")):
        dates = pd.to_datetime(numbers.astype(str).str.removesuffix(".0"), format=spelling, errors="coerce")
        if (dates.dt.year.between(1900, 2100) & (numbers // 10 ** (digits - 1)).between(1, 2)).mean() > 0.95:
            parsed = f"try_strptime(split_part(t, '.', 1), '{spelling}')"
            return TimeReader(column, "date", {"plain": _IN_RANGE.format(parsed)})
    typical = float(numbers.abs().median())
    decimal = "replace(t, ',', '.')::DECIMAL(28, 9)"
    if 20_000 < typical < 80_000 and re.search("date|날짜", column, re.IGNORECASE):
        # A spreadsheet's days since 1899-12-30, whose fractions are good to about a millisecond.
        seconds = "round((replace(t, ',', '.')::DOUBLE - 25569) * 86400)::BIGINT"
        return TimeReader(column, "date", {"plain": f"{seconds} * {SECOND}"})
    unit = next((10**power for power in (9, 6, 3) if typical < 9 * 10 ** (18 - power)), 1)
    mixed = typical * unit > _SINCE_1990
    by_size = " ".join(
        f"WHEN abs(replace(t, ',', '.')::DOUBLE) < 9e{18 - power} THEN {10**power}" for power in (9, 6, 3)
    )
    factor = f"(CASE {by_size} ELSE 1 END)" if mixed else unit
    exact = f"CASE WHEN regexp_matches(t, '[.,eE]') THEN ({decimal} * {factor})::BIGINT ELSE t::BIGINT * {factor} END"
    clock: Clock = "date" if typical > 1e8 else "period"
    return TimeReader(column, clock, {"plain": exact}, cast_to=pa.int64(), unit=unit, mixed_units=mixed)


def parse_bound(text: str, clock: Clock, is_end: bool) -> int:
    """A user's `start` or `end`. An end given as a day includes that whole day."""
    try:
        if clock != "date":
            return round(float(text) * SECOND)
        whole_day = re.fullmatch(r"\d{4}-\d\d-\d\d", text)
        if not whole_day and not re.fullmatch(_ISO, text):
            raise ValueError
        return int(pd.Timestamp(text).as_unit("ns").value) + (DAY - 1 if is_end and whole_day else 0)
    except (ValueError, OverflowError):
        wanted = "a date such as 2024-01-31" if clock == "date" else "a period number"
        raise TailscopeError(f"The {'end' if is_end else 'start'} must be {wanted}, not {text!r}.") from None
