"""Zip files, gzip files and workbooks, opened into plain files in a scratch folder."""

import csv
import gzip
import shutil
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from uuid import uuid4

from python_calamine import CalamineSheet, CalamineWorkbook

from recsys_core.datasets.reading import limits
from recsys_core.errors import TailscopeError

CHUNK = 1 << 23
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class Member:
    """One file, or one sheet. Nothing is unpacked until `fetch` is called."""

    name: str
    size: int
    fetch: Callable[[], Path]
    is_sheet: bool = False


def scratch_file(scratch: Path) -> Path:
    """A name of our own, so that names from an archive never become paths."""
    return scratch / uuid4().hex


def magic(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


def members(path: Path, name: str, scratch: Path) -> list[Member]:
    start = magic(path)
    if start.startswith(b"\x1f\x8b"):
        return members(_gunzip(path, name, scratch), name[:-3] if name.lower().endswith(".gz") else name, scratch)
    if start == _OLD_WORKBOOK:
        return _sheets(path, name, scratch)
    if start != b"PK\x03\x04":
        return [Member(name, path.stat().st_size, lambda: path)]
    with zipfile.ZipFile(path) as archive:
        entries = [entry for entry in archive.infolist() if not entry.is_dir() and not _is_hidden(entry.filename)]
    unpacked = sum(entry.file_size for entry in entries)
    if _WORKBOOK_PARTS & {entry.filename for entry in entries}:
        limits.check_unpacked(name, unpacked, limits.MAX_WORKBOOK_BYTES)
        return _sheets(path, name, scratch)
    limits.check_unpacked(name, unpacked)
    if len(entries) > limits.MAX_MEMBERS:
        raise TailscopeError(f"{name} holds more than {limits.MAX_MEMBERS:,} files, the limit.")
    if any(entry.flag_bits & 1 for entry in entries):
        raise TailscopeError(f"{name} is protected by a password. Unpack it first.")
    return [Member(entry.filename, entry.file_size, partial(_unzip, path, entry, scratch)) for entry in entries]


def _is_hidden(name: str) -> bool:
    return name.startswith("__MACOSX/") or PurePosixPath(name).name.startswith(".")


def _unzip(path: Path, entry: zipfile.ZipInfo, scratch: Path) -> Path:
    target = scratch_file(scratch)
    with zipfile.ZipFile(path) as archive, archive.open(entry) as packed, target.open("wb") as unpacked:
        shutil.copyfileobj(packed, unpacked, CHUNK)
    return target


def _gunzip(path: Path, name: str, scratch: Path) -> Path:
    target = scratch_file(scratch)
    with path.open("rb") as packed, gzip.open(packed) as stream, target.open("wb") as unpacked:
        while chunk := stream.read(CHUNK):
            unpacked.write(chunk)
            # Gzip does not state its size, so the ratio so far stands in for it and the refusal comes early.
            limits.check_unpacked(name, unpacked.tell() * path.stat().st_size / packed.tell())
    return target


def _sheets(path: Path, name: str, scratch: Path) -> list[Member]:
    with path.open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
    sheets = [workbook.get_sheet_by_name(title, load_merged_cells=False) for title in workbook.sheet_names]
    sheets = [sheet for sheet in sheets if sheet.height]
    return [
        Member(sheet.name if len(sheets) > 1 else name, sheet.height, partial(_write_sheet, sheet, scratch), True)
        for sheet in sheets
    ]


def _write_sheet(sheet: CalamineSheet, scratch: Path) -> Path:
    """As CSV, so that title rows and headers are found in one way for every format."""
    target = scratch_file(scratch)
    with target.open("w", encoding="utf-8", newline="") as file:
        # Spreadsheets hold the id 7 as the number 7.0.
        csv.writer(file).writerows(
            [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]
            for row in sheet.iter_rows()
        )
    return target
