"""Any supported source as one kind of thing: named columns of text, read in batches."""

import zipfile
import zlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from python_calamine import CalamineError

from recsys_core.datasets.ledger import Drop
from recsys_core.datasets.reading import limits, names
from recsys_core.errors import TailscopeError
from recsys_core.text import listed, shorten

BATCH_ROWS = 1_000_000
SAMPLE_ROWS = 5_000

Batch = dict[str, pa.Array]


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn whatever a parsing library raises into one plain message."""
    try:
        yield
    except OSError as error:
        raise TailscopeError(f"Cannot read {name}: {error.strerror or error}.") from None
    except (duckdb.Error, pa.ArrowException, CalamineError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        cause = shorten(str(error).splitlines()[0], 160)
        raise TailscopeError(
            f"Cannot read {name}, which is damaged or in a form that is not supported: {cause}"
        ) from None


class Table(ABC):
    def __init__(self, name: str, columns: list[str], form: str, has_header: bool = True) -> None:
        self.name = name
        self.columns = _distinct_names(columns)
        self.form = form
        """How the file was understood, in words."""
        self.has_header = has_header
        self.is_lists = False
        self.list_columns: set[str] = set()
        self.may_use_decimal_commas = False
        self.rejected: Drop | None = None
        """Rows that could not be cut into fields, known after a whole scan."""

    @abstractmethod
    def _scan(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]: ...

    def scan(self, columns: list[str], rows: int = BATCH_ROWS) -> Iterator[Batch]:
        columns = list(dict.fromkeys(columns))
        total = 0
        with reading(self.name):
            for arrays in self._scan([self.columns.index(column) for column in columns], rows):
                total += len(arrays[0])
                limits.check_rows(self.name, total)
                yield dict(zip(columns, arrays, strict=True))

    @cached_property
    def sample(self) -> pd.DataFrame:
        """The first rows, trimmed, with empty cells as ""."""
        batch = next(self.scan(self.columns, SAMPLE_ROWS), None)
        if batch is None:
            raise TailscopeError(f"{self.name} has no rows of data.")
        return pa.table(batch).to_pandas().fillna("").apply(lambda column: column.str.strip())

    def column(self, wanted: str) -> str:
        found = names.find(self.columns, wanted)
        if found is None and wanted.isdecimal() and 1 <= int(wanted) <= len(self.columns):
            found = self.columns[int(wanted) - 1]
        if found is None:
            raise TailscopeError(f"{self.name} has no column {wanted!r}. It has {listed(self.columns)}.")
        return found


def _distinct_names(columns: list[str]) -> list[str]:
    filled = [" ".join(name.split()) or f"column {n}" for n, name in enumerate(columns, 1)]
    uses = Counter(filled)
    return [
        name if uses[name] == 1 or filled.index(name) == n else f"{name} [{n + 1}]" for n, name in enumerate(filled)
    ]


def _is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def _as_text(array: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if _is_list(array.type) and not pa.types.is_nested(array.type.value_type):
        return pc.binary_join(pc.cast(array, pa.list_(pa.string())), "|")
    if pa.types.is_floating(array.type):
        # Arrow would write a large id or time held as a float with an exponent.
        whole = pc.and_(pc.equal(pc.floor(array), array), pc.less(pc.abs(array), 2.0**62))
        digits = pc.cast(pc.cast(pc.if_else(whole, array, 0), pa.int64()), pa.string())
        return pc.if_else(pc.is_nan(array), None, pc.if_else(whole, digits, pc.cast(array, pa.string())))
    if pa.types.is_timestamp(array.type):
        array = pc.cast(array, pa.timestamp(array.type.unit))
    if "binary" in str(array.type) and not pa.types.is_nested(array.type):
        return pa.array([value and value.decode(errors="backslashreplace") for value in array.to_pylist()], pa.string())
    if pa.types.is_nested(array.type) or isinstance(array.type, pa.BaseExtensionType):
        return pa.array([None if value is None else str(value) for value in array.to_pylist()], pa.string())
    return pc.cast(array, pa.string())


class ParquetTable(Table):
    def __init__(self, name: str, path: Path) -> None:
        self.path = path
        with pq.ParquetFile(path) as file:
            limits.check_rows(name, file.metadata.num_rows)
            schema = file.schema_arrow.empty_table().flatten().schema
        self.fields = schema.names
        super().__init__(name, self.fields, "Parquet")
        self.list_columns = {column for column, kind in zip(self.columns, schema.types, strict=True) if _is_list(kind)}

    def _scan(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        wanted = [self.fields[position] for position in positions]
        with pq.ParquetFile(self.path) as file:
            for batch in file.iter_batches(rows, columns=wanted):
                flat = pa.table(batch).flatten()
                yield [_as_text(flat[field].combine_chunks()) for field in wanted]


class FrameTable(Table):
    def __init__(self, name: str, frame: pd.DataFrame) -> None:
        self.frame = frame.reset_index() if any(frame.index.names) else frame
        super().__init__(name, [str(column) for column in self.frame.columns], "a data frame")
        first = self.frame.head(1).to_numpy().ravel()
        self.list_columns = {
            name for name, cell in zip(self.columns, first, strict=False) if pd.api.types.is_list_like(cell)
        }

    def _scan(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        for start in range(0, len(self.frame), rows):
            yield [self._convert(self.frame.iloc[start : start + rows, position]) for position in positions]

    @staticmethod
    def _convert(column: pd.Series) -> pa.Array:
        if column.dtype == object:
            column = column.map(lambda cell: "|".join(map(str, cell)) if pd.api.types.is_list_like(cell) else cell)
            column = column.astype("str")
        return (
            _as_text(pa.chunked_array([pa.array(column)]).combine_chunks()) if len(column) else pa.array([], "string")
        )


class JoinedTable(Table):
    """Several files or sheets with the same columns, one after another."""

    def __init__(self, tables: list[Table]) -> None:
        self.tables, first = tables, tables[0]
        super().__init__(listed((table.name for table in tables), most=4), first.columns, first.form)
        self.may_use_decimal_commas, self.list_columns = first.may_use_decimal_commas, first.list_columns

    def _scan(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        for table in self.tables:
            yield from table._scan(positions, rows)
        if drops := [table.rejected for table in self.tables if table.rejected]:
            self.rejected = drops[0].model_copy(update={"rows": sum(drop.rows for drop in drops)})


class UnfoldedTable(Table):
    """A table with a list of items in each cell of `column`, as one row for each item."""

    def __init__(self, table: Table, column: str) -> None:
        super().__init__(table.name, table.columns, table.form, table.has_header)
        self.table, self.position, self.is_lists = table, table.columns.index(column), True
        self.may_use_decimal_commas = table.may_use_decimal_commas
        marks = [mark for mark in "|,;" if table.sample[column].str.contains(mark, regex=False).any()]
        self.mark = "|" if column in table.list_columns else next(iter(marks), " ")

    def _scan(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        wanted = list(dict.fromkeys([self.position, *positions]))
        for arrays in self.table._scan(wanted, max(rows // 20, 1)):
            lists = pc.split_pattern(pc.utf8_trim(arrays[0], "[] "), self.mark)
            unfolded = [
                pc.utf8_trim(pc.list_flatten(lists), "\"' "),
                *(array.take(pc.list_parent_indices(lists)) for array in arrays[1:]),
            ]
            yield [unfolded[wanted.index(position)] for position in positions]
        self.rejected = self.table.rejected
