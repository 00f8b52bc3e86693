"""Generated long-tailed logs."""

from pathlib import Path

import duckdb

_TASTES = 50


def write_log(path: Path, rows: int, uuids: bool = False) -> None:
    """A user for every 10 rows and an item for every 50, both long-tailed, in no order.

    Two rows in three keep to the user's taste. With `uuids`, ids are UUIDs and times are written as dates; otherwise
    all are plain numbers.
    """

    def draw(salt: int, size: int, skew: int) -> str:
        return f"floor({size} * pow(hash(range * 4 + {salt}) / 18446744073709551616.0, {skew}))::BIGINT"

    user, anything = draw(1, rows // 10, 2), draw(2, rows // 50, 3)
    item = f"if(range % 3 = 0, {anything}, {anything} // {_TASTES} * {_TASTES} + {user} % {_TASTES})"
    time = "(1700000000 + hash(range * 4) % 30000000)::BIGINT"
    if uuids:
        user, item, time = f"md5({user} || 'u')::UUID", f"md5({item} || 'i')::UUID", f"make_timestamp({time} * 1000000)"
    _write(path, f"{user} AS user_id, {item} AS item_id, 1 + range % 5 AS rating, {time} AS timestamp", rows)


def write_items(path: Path, rows: int) -> None:
    """For a log of so many rows."""
    words = " || ' ' || ".join(f"'word' || hash(range * 4 + {salt}) % 5000" for salt in range(3))
    _write(path, f"range AS item_id, {words} AS title, 'taste ' || range % {_TASTES} AS category", rows // 50)


def _write(path: Path, columns: str, rows: int) -> None:
    duckdb.execute("SET enable_progress_bar = false")
    duckdb.execute(f"COPY (SELECT {columns} FROM range({rows})) TO ? (FORMAT csv)", [str(path)])
