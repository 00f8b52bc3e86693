"""A dataset as a folder of JSON and Parquet."""

from functools import lru_cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from recsys_core.datasets.dataset import Dataset, DatasetInfo
from recsys_core.workspace.storage import opening, read_record, write_record

INFO_FILE = "dataset.json"


def write_dataset(folder: Path, dataset: Dataset) -> None:
    pq.write_table(pa.table(dataset.events), folder / "events.parquet", use_dictionary=False, compression="lz4")
    dataset.items.to_parquet(folder / "items.parquet", index=False)
    dataset.users.to_parquet(folder / "users.parquet", index=False)
    write_record(folder / INFO_FILE, dataset.info)
    (folder / "runs").mkdir()


def read_dataset(folder: Path) -> Dataset:
    with opening(folder):
        return _read_once(folder, (folder / INFO_FILE).stat().st_mtime_ns)


@lru_cache(maxsize=3)
def _read_once(folder: Path, written: int) -> Dataset:
    """`written` tells a dataset from an earlier one of the same name."""
    info = read_record(folder / INFO_FILE, DatasetInfo)
    table = _read_table(folder / "events.parquet")
    events = {name: table[name].to_numpy() for name in table.column_names}
    items, users = (_read_table(folder / f"{kind}.parquet").to_pandas() for kind in ("items", "users"))
    return Dataset(info, events, items, users)


def _read_table(path: Path) -> pa.Table:
    with pq.ParquetFile(path) as file:
        return file.read()
