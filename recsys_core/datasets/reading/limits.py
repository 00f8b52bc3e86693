"""The stated limits on input."""

from recsys_core.errors import TailscopeError
from recsys_core.text import size

MAX_ROWS = 100_000_000
MAX_UNPACKED_BYTES = 20_000_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000
MAX_MEMBERS = 1_000


def check_rows(name: str, rows: int) -> None:
    if rows > MAX_ROWS:
        raise TailscopeError(f"{name} has more than {MAX_ROWS:,} rows, the limit. Use a shorter period or fewer users.")


def check_unpacked(name: str, n_bytes: float, limit: int | None = None) -> None:
    limit = limit or MAX_UNPACKED_BYTES
    if n_bytes > limit:
        raise TailscopeError(f"{name} unpacks to about {size(n_bytes)}, and the limit is {size(limit)}.")
