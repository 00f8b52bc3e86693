"""Columns of text as codes into their distinct values, and those values as ids, labels or numbers.

A log has far fewer distinct ids, ratings and titles than rows, so everything here works on the distinct values.
"""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recsys_core.datasets.ids import label_key, tidy
from recsys_core.datasets.reading.tables import Table
from recsys_core.errors import TailscopeError

MISSING_MARKS = {"", "na", "n/a", "#n/a", "nan", "null", "none", "nat", "-", "?", "\\n"}
_CODED = pa.dictionary(pa.int32(), pa.large_string())
_ROWS_AT_ONCE = 5_000_000
_MOST_PENDING = 24_000_000
_TRUTHS = {"true": "1", "yes": "1", "y": "1", "t": "1", "false": "0", "no": "0", "n": "0", "f": "0"}


@dataclass(frozen=True)
class Coded:
    codes: np.ndarray
    """For each row, its position in `values`, or -1 for an empty cell."""
    values: pa.Array

    def renamed(self, values: pa.Array) -> "Coded":
        """Give each value a new text; values that become equal merge, and "" becomes an empty cell."""
        empty = pc.equal(values, "")
        if values.equals(self.values) and not pc.any(empty).as_py():
            return self
        merged = pc.dictionary_encode(pc.if_else(empty, None, values))
        return Coded(self.per_row(pc.fill_null(merged.indices, -1).to_numpy(), -1), merged.dictionary)

    def per_row(self, per_value: np.ndarray, empty: float | bool) -> np.ndarray:
        return np.append(per_value, per_value.dtype.type(empty))[self.codes]

    def text(self, row: int) -> str:
        return "" if self.codes[row] < 0 else str(self.values[self.codes[row]].as_py())

    def series(self) -> pd.Series:
        return self.values.to_pandas()


class Encoder:
    """Builds a `Coded` column batch by batch."""

    def __init__(self) -> None:
        self._texts: list[pa.Array] = []
        self._batches: list[pa.DictionaryArray] = []

    def add(self, texts: pa.Array) -> None:
        self._texts.append(texts)
        if sum(map(len, self._texts)) >= _ROWS_AT_ONCE:
            self._encode()

    def _encode(self) -> None:
        encoded, self._texts = pc.dictionary_encode(pa.chunked_array(self._texts)), []
        # The chunks share one dictionary, so only their codes need joining.
        codes = pa.concat_arrays([chunk.indices for chunk in encoded.chunks])
        self._batches.append(
            pa.DictionaryArray.from_arrays(codes, encoded.chunks[-1].dictionary.cast(pa.large_string()))
        )
        merged, *pending = (len(batch.dictionary) for batch in self._batches)
        # Each batch repeats many ids. Merging whenever they pile up keeps memory near that of the distinct ones.
        if sum(pending) > max(_MOST_PENDING, 2 * merged):
            self._batches = [pa.chunked_array(self._batches).combine_chunks()]

    def finish(self) -> Coded:
        """Trimmed, with accents composed."""
        if sum(map(len, self._texts)):
            self._encode()
        joined, self._batches = pa.chunked_array(self._batches, _CODED).combine_chunks(), []
        return Coded(pc.fill_null(joined.indices, -1).to_numpy(), joined.dictionary).renamed(tidy(joined.dictionary))


def read_coded(table: Table, columns: list[str]) -> dict[str, Coded]:
    encoders = {column: Encoder() for column in columns}
    for batch in table.scan(columns):
        for column, texts in batch.items():
            encoders[column].add(texts)
    return {column: encoder.finish() for column, encoder in encoders.items()}


def usual_spellings(labels: pd.Series, uses: np.ndarray | None = None) -> pd.Series:
    """Each label in the most frequent of its spellings."""
    totals = pd.Series(1 if uses is None else uses, index=labels.array).groupby(level=0).sum()
    spellings = totals.sort_values(ascending=False, kind="stable").index
    usual: dict[str, str] = {}
    return labels.map({spelling: usual.setdefault(label_key(spelling), spelling) for spelling in spellings})


def is_missing(texts: pd.Series) -> np.ndarray:
    return np.asarray(texts.str.lower().isin(MISSING_MARKS))


def _number_texts(texts: pd.Series) -> pd.Series:
    texts = texts.str.normalize("NFKC").str.lower().str.replace(r"[\s$€£¥₩']", "", regex=True).str.replace("−", "-")
    return texts.replace(_TRUTHS)


def parse_numbers(texts: pd.Series, decimal: str) -> np.ndarray:
    """NaN where a text is not a finite number."""
    texts = _number_texts(texts)
    if decimal == "comma":
        texts = texts.str.replace(r"\.(\d{3})\b", r"\1", regex=True).str.replace(",", ".")
    else:
        texts = texts.str.replace(r",(\d{3})\b", r"\1", regex=True)
    numbers = pd.to_numeric(texts, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    return np.where(np.abs(numbers) < np.finfo(np.float32).max, numbers, np.nan)


def mostly_numbers(texts: pd.Series) -> bool:
    filled = texts[~is_missing(texts)]
    return len(filled) > 0 and any(np.isfinite(parse_numbers(filled, mark)).mean() > 0.7 for mark in ("point", "comma"))


def decimal_mark(columns: dict[str, pd.Series], doubt_points: bool = False, ask: bool = True) -> str:
    """One mark for a file's numeric columns, since a 2,5 in one settles a 1.500 in another.

    A lone 1.500 is questioned only with `doubt_points`: in a file whose separator leaves room for decimal commas.
    """
    texts = _number_texts(pd.concat(columns))
    marked = texts[texts.str.fullmatch(r"[-+]?\d*[.,][\d,.]*(e[-+]?\d+)?")]
    doubtful = marked.str.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
    certain = marked[~doubtful]
    if len(certain):
        # A mark that comes twice groups thousands; otherwise the last mark is the decimal one.
        commas = certain.str.contains(r"^[^,]*,[^,.]*$|\..*\.")
        return "comma" if commas.mean() > 0.5 else "point"
    unclear = marked if doubt_points else marked[marked.str.contains(",")]
    if unclear.empty or not ask:
        return "point"
    example = unclear.iloc[0]
    raise TailscopeError(
        f"In the column {unclear.index[0][0]}, {example} may be {re.sub('[.,]', '', example)} or "
        f"{example.replace(',', '.')}. Say which mark is the decimal one: --decimal point or --decimal comma."
    )
