"""How things reach the disk: as data with a format version, and whole or not at all."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

import numpy as np
from filelock import FileLock, Timeout
from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from recsys_core.errors import TailscopeError

FORMAT = 1
Record = TypeVar("Record", bound=BaseModel)


def short_digest(*parts: Any, length: int = 12) -> str:
    return sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:length]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if all goes well."""
    draft = path.with_name(f".{uuid4().hex}{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    except (OSError, SafetensorError) as error:
        raise TailscopeError(f"Cannot write {path}: {getattr(error, 'strerror', None) or error}.") from None
    finally:
        if os.path.lexists(draft):
            draft.unlink()


@contextmanager
def opening(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, SafetensorError):
        raise TailscopeError(f"{path} is missing or damaged. Remove what it belongs to, and make it again.") from None


def write_record(path: Path, record: BaseModel) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps({"format": FORMAT} | record.model_dump(mode="json"), indent=1), encoding="utf-8")


def read_record(path: Path, kind: type[Record]) -> Record:
    with opening(path):
        fields = json.loads(path.read_text(encoding="utf-8"))
        if fields["format"] > FORMAT:
            raise TailscopeError(f"{path} was written by a newer Tailscope. Upgrade to open it.")
        return kind.model_validate(fields)


def write_arrays(path: Path, arrays: dict[str, np.ndarray]) -> None:
    with replacing(path) as draft:
        save_file({name: np.asarray(array, order="C") for name, array in arrays.items()}, draft)


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    with opening(path):
        return load_file(path)


@contextmanager
def staging(home: Path) -> Iterator[Path]:
    """A folder to fill and then rename into place. One that a killed process left behind is cleared by the next."""
    area = home / "staging"
    try:
        area.mkdir(parents=True, exist_ok=True)
        for abandoned in (path for path in area.iterdir() if path.is_dir()):
            _clear_if_abandoned(abandoned)
        folder = area / uuid4().hex
        lock = FileLock(folder.with_suffix(".lock"))
        lock.acquire()
    except OSError as error:
        raise TailscopeError(f"Cannot write to the workspace {home}: {error.strerror}.") from None
    try:
        folder.mkdir()
        yield folder
    except OSError as error:
        raise TailscopeError(f"Cannot write to the workspace {home}: {error.strerror or error}.") from None
    finally:
        lock.release()
        _clear_if_abandoned(folder)


def _clear_if_abandoned(folder: Path) -> None:
    try:
        with FileLock(folder.with_suffix(".lock"), timeout=0):
            shutil.rmtree(folder, ignore_errors=True)
        folder.with_suffix(".lock").unlink(missing_ok=True)
    except Timeout:
        return


def discard(home: Path, folder: Path) -> None:
    with staging(home) as bin_:
        folder.rename(bin_ / "removed")
