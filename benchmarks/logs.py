"""Generated long-tailed logs."""

from pathlib import Path

import duckdb


def write_log(path: Path, rows: int, uuids: bool = False) -> None:
    """A user for every 10 rows and an item for every 50, both long-tailed, in no order.

    With `uuids`, ids are UUIDs and times are written as dates; otherwise all are plain numbers.
    """

    def draw(salt: int, size: int, skew: int) -> str:
        number = f"floor({size} * pow(hash(range * 4 + {salt}) / 18446744073709551616.0, {skew}))::BIGINT"
        return f"md5({number} || '-{salt}')::UUID" if uuids else number

    seconds = "(1700000000 + hash(range * 4) % 30000000)::BIGINT"
    time = f"make_timestamp({seconds} * 1000000)" if uuids else seconds
    columns = f"{draw(1, rows // 10, 2)} AS user_id, {draw(2, rows // 50, 3)} AS item_id"
    duckdb.execute("SET enable_progress_bar = false")
    query = f"SELECT {columns}, 1 + range % 5 AS rating, {time} AS timestamp FROM range({rows})"
    duckdb.execute(f"COPY ({query}) TO ? (FORMAT csv)", [str(path)])
