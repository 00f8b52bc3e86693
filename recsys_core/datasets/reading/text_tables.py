"""Tables held as text: delimited files, `user item item ...` lists and JSON Lines."""

import codecs
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import charset_normalizer
import pyarrow as pa

from recsys_core.datasets.arrays import database
from recsys_core.datasets.ledger import EXAMPLES, Drop
from recsys_core.datasets.reading import limits
from recsys_core.datasets.reading.containers import CHUNK, scratch_file
from recsys_core.datasets.reading.layout import SEPARATOR_NAMES, Layout, settle_layout
from recsys_core.datasets.reading.tables import Table
from recsys_core.datasets.recipe import Recipe
from recsys_core.errors import TailscopeError
from recsys_core.text import shorten

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp949", "cp1252"]
_LAYOUT_LINES = 20_000
_LAYOUT_CHARACTERS = 2_000_000


def open_text(name: str, path: Path, recipe: Recipe, scratch: Path) -> Table:
    with path.open("rb") as file:
        head = file.read(CHUNK)
    if len(head) == CHUNK:
        # End on a whole line, at an even length for UTF-16.
        end = max(head.rfind(b"\n"), head.rfind(b"\r"))
        head = head[: end + end % 2]
        if head.count(b"\n") * path.stat().st_size > limits.MAX_ROWS * CHUNK:
            _count_lines(name, path)
    encoding = _encoding(name, head, recipe.encoding)
    text = head[: 2 * _LAYOUT_CHARACTERS].decode(encoding, errors="replace").lstrip("\ufeff")
    lines = list(islice(io.StringIO(text, newline=None), _LAYOUT_LINES))
    if not text.strip():
        raise TailscopeError(f"{name} is empty.")
    if len(head) > 2 * _LAYOUT_CHARACTERS and len(lines) > 1:
        lines.pop()
    if text.lstrip("[ \t\r\n").startswith("{") and '":' in text[:1000].replace(" ", ""):
        return JsonTable(name, _utf8_copy(name, path, encoding, 0, scratch), encoding)
    layout = settle_layout(name, lines, recipe)
    return DelimitedTable(name, _utf8_copy(name, path, encoding, layout.skip, scratch), encoding, layout, recipe)


def _count_lines(name: str, path: Path) -> None:
    lines = 0
    with path.open("rb") as file:
        while chunk := file.read(CHUNK):
            lines += chunk.count(b"\n")
            limits.check_rows(name, lines - 1)


def _encoding(name: str, head: bytes, named: str | None) -> str:
    if named:
        try:
            b"\n\n".decode(named, errors="replace")
        except (LookupError, UnicodeError):
            raise TailscopeError(f"There is no text encoding called {named!r}.") from None
        return codecs.lookup(named).name
    matches = charset_normalizer.from_bytes(head, cp_isolation=_ENCODINGS, threshold=1.0)
    # Valid UTF-8 is never chance, though the library may find another reading tidier. NULs mean UTF-16.
    match = min(matches, key=lambda match: match.encoding != "utf_8" or b"\0" in head[:4], default=None)
    if match is None or (b"\0\0\0" in head[:4096]):
        raise TailscopeError(f"{name} is not a table in a known format. If it is text, name its encoding: --encoding.")
    return codecs.lookup(match.encoding).name


def _utf8_copy(name: str, path: Path, encoding: str, skip: int, scratch: Path) -> Path:
    """The data rows alone, in UTF-8 with one kind of line end, which is all that DuckDB reads reliably."""
    target = scratch_file(scratch)
    try:
        with (
            path.open(encoding="utf-8-sig" if encoding == "utf-8" else encoding) as source,
            target.open("w", encoding="utf-8", newline="") as copy,
        ):
            for _ in range(skip):
                source.readline()
            while text := source.read(CHUNK // 16):
                copy.write(text.replace("\0", "") if "\0" in text else text)
    except UnicodeError:
        raise TailscopeError(f"{name} is not {encoding} text throughout. Name its encoding: --encoding.") from None
    return target


class DelimitedTable(Table):
    def __init__(self, name: str, path: Path, encoding: str, layout: Layout, recipe: Recipe) -> None:
        self.path, self.layout = path, layout
        named = recipe.names.get(Path(name).name)
        columns = layout.header or [""] * layout.width
        if layout.lists or named:
            columns = [*(named or "user,item").split(","), *columns][: layout.width]
        shape = "lists of items" if layout.lists else "with a header" if layout.header else "no header"
        form = f"{encoding}, separated by {SEPARATOR_NAMES.get(layout.separator, layout.separator)}, {shape}"
        super().__init__(name, columns, form, has_header=bool(layout.header or layout.lists or named))
        self.is_lists = layout.lists
        self.may_use_decimal_commas = layout.separator in (";", "\t")

    def _scan(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        layout = self.layout
        # Runs of spaces and lines of any length are cut here, since a CSV reader wants one mark and one width.
        by_line = layout.lists or (layout.separator == " " and not self._has_quoted_fields())
        fields = ", ".join(f"'c{n}': 'VARCHAR'" for n in range(1 if by_line else layout.width))
        source = f"""read_csv($path, auto_detect = false, header = false, comment = '', delim = $mark, quote = $quote,
            escape = $quote, columns = {{{fields}}}, store_rejects = true, buffer_size = 8388608)"""
        mark, quote = ("\x1e", "") if by_line else (layout.separator, '"' * layout.quotes)
        parameters = {"path": str(self.path), "mark": mark, "quote": quote}
        if by_line:
            parameters["separator"] = layout.separator
            cells = f"(SELECT list_filter(string_split(c0, $separator), lambda c: c <> '') AS c FROM {source})"
            columns = "c[1] AS c0, unnest(c[2:]) AS c1" if layout.lists else self._numbered_cells()
            source = f"(SELECT {columns} FROM {cells})"
        if not self.path.stat().st_size:
            return
        with database() as connection:
            result = connection.sql(f"SELECT {', '.join(f'c{n}' for n in positions)} FROM {source}", params=parameters)
            for batch in result.to_arrow_reader(rows):
                yield batch.columns
            self._account_for(
                connection.execute("SELECT DISTINCT line, csv_line FROM reject_errors ORDER BY 1").fetchall()
            )

    def _numbered_cells(self) -> str:
        return ", ".join(f"c[{n + 1}] AS c{n}" for n in range(self.layout.width))

    def _has_quoted_fields(self) -> bool:
        with self.path.open("rb") as file:
            return self.layout.quotes and b'"' in file.read(CHUNK)

    def _account_for(self, rejects: list[tuple[int, str]]) -> None:
        rejects = [(line + self.layout.skip, text.strip()) for line, text in rejects if text.strip()]
        for line, text in rejects:
            if "\n" in text:
                raise TailscopeError(
                    f"{self.name}: a quotation mark near line {line:,} swallows the lines after it: "
                    f"{shorten(text.splitlines()[0])!r}. Mend that line, or read quotes as plain text: --no-quotes."
                )
        if rejects:
            examples = [f"{self.name}, line {line:,}: {shorten(text, 100)}" for line, text in rejects[:EXAMPLES]]
            reason = f"Not {self.layout.width} fields, or a stray quotation mark"
            self.rejected = Drop(reason=reason, rows=len(rejects), examples=examples)


class JsonTable(Table):
    def __init__(self, name: str, path: Path, encoding: str) -> None:
        self.path = path
        with path.open(encoding="utf-8") as file:
            is_array = file.read(1000).lstrip().startswith("[")
        # A line that is not JSON becomes an empty row, which the ledger counts.
        self.options = "format = 'array'" if is_array else "format = 'newline_delimited', ignore_errors = true"
        with database() as connection:
            query = f"SELECT * FROM read_json(?, {self.options}, records = true, maximum_depth = 2) LIMIT 0"
            schema = connection.sql(query, params=[str(path)]).to_arrow_table().schema
        # An object inside a record brings its own fields, as in properties.product_id.
        self.fields = [
            (field.name, inner)
            for field in schema
            for inner in ([child.name for child in field.type] if pa.types.is_struct(field.type) else [None])
        ]
        super().__init__(name, [".".join(filter(None, field)) for field in self.fields], f"{encoding}, JSON")

    def _scan(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        fields = [self.fields[position] for position in positions]
        outer = list(dict.fromkeys(name for name, _ in fields))
        parameters: dict[str, object] = {"path": str(self.path), "columns": dict.fromkeys(outer, "VARCHAR")}
        cells = []
        for n, (name, inner) in enumerate(fields):
            cell = f"#{outer.index(name) + 1}"
            cells.append(f"TRY(json_extract_string({cell}, $p{n})) AS c{n}" if inner else f"{cell} AS c{n}")
            parameters |= {f"p{n}": "/" + inner.replace("~", "~0").replace("/", "~1")} if inner else {}
        query = f"SELECT {', '.join(cells)} FROM read_json($path, {self.options}, records = true, columns = $columns)"
        with database() as connection:
            for batch in connection.sql(query, params=parameters).to_arrow_reader(rows):
                yield batch.columns
