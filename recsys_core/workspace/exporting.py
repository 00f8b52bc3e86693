"""What leaves the workspace, and run archives that come back into one."""

import zipfile
from pathlib import Path
from typing import IO

import pandas as pd

from recsys_core.datasets.dataset import Dataset
from recsys_core.datasets.reading import limits
from recsys_core.datasets.reading.tables import reading
from recsys_core.errors import TailscopeError
from recsys_core.ranking.lists import LIST_LENGTH, Lists
from recsys_core.workspace import run_files
from recsys_core.workspace.run_files import RunInfo
from recsys_core.workspace.storage import opening, read_arrays, read_record, replacing, short_digest

_ARCHIVED = (run_files.INFO_FILE, run_files.LISTS_FILE, run_files.TEST_FILE, run_files.VALIDATION_FILE)
_STARTS_A_FORMULA = r"^(\s*[=+\-@]|[\t\r])"


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """For programs: ids are exactly as stored."""
    with replacing(path) as draft:
        table.to_csv(draft, index=False, lineterminator="\n")


def _inert(texts: pd.Series) -> pd.Series:
    is_text = texts.dtype == object or pd.api.types.is_string_dtype(texts)
    return texts.astype("str").str.replace(_STARTS_A_FORMULA, r"'\1", regex=True) if is_text else texts


def without_formulas(table: pd.DataFrame) -> pd.DataFrame:
    """For people: text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return table.apply(_inert).set_axis(_inert(table.columns.to_series().astype("str")).tolist(), axis=1)


def spreadsheet_csv(table: pd.DataFrame) -> bytes:
    return str(without_formulas(table).to_csv(index=False)).encode("utf-8-sig")


def export_split(dataset: Dataset, folder: Path) -> dict[str, int]:
    """Returns each file's number of rows."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise TailscopeError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    parts = dataset.parts()
    for name, table in parts.items():
        write_csv(table, folder / f"{name}.csv")
    return {name: len(table) for name, table in parts.items()}


def pack_run(folder: Path, target: Path | IO[bytes]) -> None:
    with zipfile.ZipFile(target, "w") as archive:
        for name in _ARCHIVED:
            if (folder / name).exists():
                archive.write(folder / name, name)


def unpack_run(source: Path | IO[bytes], folder: Path) -> RunInfo:
    """Takes only the files of a run, under their known names."""
    with reading("the run archive"), zipfile.ZipFile(source) as archive:
        entries = [entry for entry in archive.infolist() if entry.filename in _ARCHIVED]
        if not set(_ARCHIVED[:3]) <= {entry.filename for entry in entries}:
            raise TailscopeError("This is not a run that Tailscope saved.")
        limits.check_unpacked("The run archive", sum(entry.file_size for entry in entries))
        archive.extractall(folder, entries)
    return read_record(folder / run_files.INFO_FILE, RunInfo)


def adopt_run(dataset: Dataset, info: RunInfo, folder: Path) -> RunInfo:
    """Check an unpacked run against `dataset`, and work out its hits anew."""
    if dataset.name != info.dataset:
        info = info.model_copy(update={"id": short_digest(dataset.name, info.id), "dataset": dataset.name})
    with opening(Path(run_files.LISTS_FILE)):
        arrays = read_arrays(folder / run_files.LISTS_FILE)
        lists = Lists(arrays["items"], arrays["scores"], arrays["own"])
    shape = (dataset.test.history.n_users, LIST_LENGTH)
    if {lists.items.shape, lists.scores.shape} != {shape} or not -1 <= lists.items.min() <= lists.items.max() < len(
        dataset.items
    ):
        raise TailscopeError(f"The lists of this run do not fit {dataset.name}.")
    read_arrays(folder / run_files.TEST_FILE)
    run_files.write_ranks(folder, dataset, lists)
    return info
