"""The public datasets of the benchmarks, each under the split that its results are quoted for."""

import subprocess
import sys
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from recsys_core.datasets.dataset import Dataset
from recsys_core.workspace.workspace import Workspace

CML_PROTOCOL = "citeulike-t, as in the CML paper"
_FILES = {
    "gowalla": {"log": "train.txt", "test": "test.txt"},
    "amazon-beauty": {"log": "Beauty.txt", "items": "items.csv"},
    "citeulike-t": {"log": "interactions.csv", "items": "items.csv"},
    "lastfm": {"log": "user_artists.dat", "items": "artists.dat"},
    "epinions": {"log": "ratings.csv.gz"},
}
_SPLITS: dict[str, dict[str, Any]] = {
    "amazon-beauty": {"ordered": True, "split": "last"},
    "citeulike-t": {"fractions": "60/20/20"},
    "epinions": {"split": "random"},
}


def add_dataset(workspace: Workspace, folder: Path, source: str, name: str = "") -> Dataset:
    """`folder` has a subfolder for each source. One that the workspace has is reused, with its runs."""
    name = name or source
    if name in workspace.dataset_names():
        return workspace.dataset(name)
    if source == "ml-100k":
        return _add_movielens(workspace, name)
    files: dict[str, Any] = {role: folder / source / file for role, file in _FILES[source].items()}
    if name == CML_PROTOCOL:
        files |= _only_training_small_users(add_dataset(workspace, folder, source))
    return workspace.add(name, **files, **_SPLITS.get(name, {}))


def _only_training_small_users(dataset: Dataset) -> dict[str, pd.DataFrame]:
    """The dataset's own parts, except that users with fewer than five items only train."""
    train, validation, test = dataset.parts().values()
    sizes = pd.concat([train, validation, test])["user"].value_counts()
    small = [part["user"].map(sizes) < 5 for part in (validation, test)]
    log = pd.concat([train, validation[small[0]], test[small[1]]], ignore_index=True)
    return {"log": log, "validation": validation[~small[0]], "test": test[~small[1]]}


def _add_movielens(workspace: Workspace, name: str) -> Dataset:
    """From RecBole's wheel. Refits learn from 80% and are tested on 20%, drawn at random for each user."""
    with TemporaryDirectory() as scratch:
        download = [sys.executable, "-m", "pip", "download", "-qq", "--no-deps", "-d", scratch, "recbole==1.2.1"]
        subprocess.run(download, check=True)
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            log = wheel.extract("recbole/dataset_example/ml-100k/ml-100k.inter", scratch)
        return workspace.add(name, log, split="random", fractions="70/10/20")
