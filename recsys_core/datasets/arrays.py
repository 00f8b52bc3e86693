"""Whole-column operations that cleaning and splitting share.

They use NumPy and DuckDB, not numba, so that a first launch shows the demo without compiling anything.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from recsys_core.parallel import spread

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


@contextmanager
def database() -> Iterator["DuckDBPyConnection"]:
    """A DuckDB connection that downloads nothing and spills to a folder of its own."""
    import duckdb

    with TemporaryDirectory(prefix="tailscope-") as spill:
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
        }
        with duckdb.connect(config=config | {"memory_limit": "2GB", "temp_directory": spill}) as connection:
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield connection


def order_by(*keys: np.ndarray) -> np.ndarray:
    """The stable order of rows by `keys`, most significant first. Many times faster than `np.lexsort`."""
    columns = {f"k{n}": key for n, key in enumerate(keys)} | {"position": np.arange(len(keys[0]), dtype=np.int32)}
    with database() as connection:
        connection.register("keys", pa.table(columns))
        result = connection.execute(f"SELECT position FROM keys ORDER BY {', '.join(columns)}")
        return np.asarray(result.fetchnumpy()["position"])


def gather(columns: dict[str, np.ndarray], rows: np.ndarray) -> dict[str, np.ndarray]:
    """The same rows of several columns. Scattered reads wait on memory, so threads overlap them well."""
    return dict(zip(columns, spread(lambda column: column[rows], columns.values()), strict=True))


def run_starts(*keys: np.ndarray) -> np.ndarray:
    """Whether each row differs from the one before it."""
    starts = np.zeros(len(keys[0]), dtype=bool)
    starts[:1] = True
    for key in keys:
        starts[1:] |= key[1:] != key[:-1]
    return starts


def offsets(sorted_codes: np.ndarray, size: int) -> np.ndarray:
    """Where each code's rows begin, as in a CSR matrix."""
    return np.searchsorted(sorted_codes, np.arange(size + 1, dtype=sorted_codes.dtype))


def present(codes: np.ndarray, size: int) -> np.ndarray:
    """Which codes occur. The code -1 stands for an empty cell."""
    found = np.zeros(size + 1, dtype=bool)
    found[codes] = True
    return found[:size]


def hash_ids(ids: pa.Array, seed: int) -> np.ndarray:
    """Seeded 32-bit draws that depend on an id's text alone, so neither row order nor other rows can move them."""
    texts = ids.to_numpy(zero_copy_only=False)
    return pd.util.hash_array(texts, hash_key=f"{seed:016d}", categorize=False).astype(np.uint32)


def mix(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Combine two 32-bit draws into one, with MurmurHash3's finaliser."""
    mixed = first * np.uint32(0x9E3779B1) + second
    for shift, multiplier in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        mixed ^= mixed >> np.uint32(shift)
        mixed *= np.uint32(multiplier)
    return mixed ^ (mixed >> np.uint32(16))
