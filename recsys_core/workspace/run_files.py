"""A run as a folder of JSON and safetensors."""

from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from recsys_core.datasets.dataset import Dataset
from recsys_core.evaluation.buckets import Buckets
from recsys_core.evaluation.metrics import target_ranks
from recsys_core.progress import Point
from recsys_core.ranking.lists import LIST_LENGTH, Lists
from recsys_core.workspace.storage import write_arrays, write_record

INFO_FILE = "run.json"
LISTS_FILE = "lists.safetensors"
RANKS_FILE = "ranks.safetensors"
TEST_FILE = "test.safetensors"
VALIDATION_FILE = "validation.safetensors"


class RunInfo(BaseModel):
    id: str = Field(pattern="^[0-9a-f]{12}$")
    label: str
    dataset: str
    dataset_digest: str
    origin: Literal["built-in", "own class", "imported"]
    model: str
    version: int = 1
    changed: dict[str, Any] = {}
    """The settings that were not left at their defaults."""
    settings: dict[str, Any] = {}
    """All of them, with what rules and validation chose."""
    seed: int = 0
    seconds: float | None = None
    """For every fit and its lists."""
    validation_ndcg: float | None = None
    curve: list[Point] = []
    length: int = LIST_LENGTH
    """How long the lists typically are."""
    has_vectors: bool = False
    notes: list[str] = []
    colour: int = 0
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))


def write_run(folder: Path, dataset: Dataset, info: RunInfo, lists: Lists, parameters: dict[str, np.ndarray]) -> None:
    stage = dataset.test
    write_arrays(folder / LISTS_FILE, vars(lists))
    write_arrays(folder / RANKS_FILE, {"ranks": target_ranks(lists.items, stage.target_users, stage.targets.indices)})
    write_arrays(folder / TEST_FILE, parameters)
    write_record(folder / INFO_FILE, info)


def within_file(buckets: Buckets) -> str:
    return f"within-{'-'.join(map(str, buckets.edges))}.safetensors"


def map_file(method: str) -> str:
    return f"map-{method}.safetensors"


def default_buckets(dataset: Dataset) -> Buckets:
    return Buckets.equal(dataset.test.popularity)


def array_digest(*arrays: np.ndarray) -> str:
    digest = sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
