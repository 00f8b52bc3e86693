"""A run as a folder of JSON and safetensors."""

from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from recsys_core.datasets.dataset import Dataset
from recsys_core.errors import plain_error
from recsys_core.evaluation.buckets import Buckets
from recsys_core.evaluation.metrics import target_ranks
from recsys_core.progress import Point
from recsys_core.ranking.lists import LIST_LENGTH, Lists
from recsys_core.workspace.storage import write_arrays, write_record

INFO_FILE = "run.json"
LISTS_FILE = "lists.safetensors"
EXPOSURE_FILE = "exposure.safetensors"
RANKS_FILE = "ranks.safetensors"
TEST_FILE = "test.safetensors"
VECTORS_FILE = "vectors.safetensors"
VALIDATION_FILE = "validation.safetensors"
ESSENTIAL = (LISTS_FILE, RANKS_FILE, TEST_FILE)


class Tuning(BaseModel):
    """What to search for, and for how long."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    trials: int = Field(20, ge=1, le=10_000)
    target: Literal["overall", "tail"] = "overall"
    minutes: float | None = Field(None, gt=0)

    @classmethod
    def parse(cls, **values: Any) -> "Tuning":
        try:
            return cls(**values)
        except ValidationError as error:
            raise plain_error(error, "tuning option") from None


class Trial(BaseModel):
    settings: dict[str, Any]
    state: Literal["complete", "pruned", "failed"]
    value: float | None = None
    """NDCG@20 on validation."""


def best_trial(trials: list[Trial]) -> Trial:
    return max((trial for trial in trials if trial.state == "complete"), key=lambda trial: trial.value or 0)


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
    parent: str = ""
    """The id of the run that this one re-ranks."""
    penalty: float = 0
    """On ln(1 + an item's users), taken off the model's scores."""
    diversity: dict[str, Any] = {}
    """The rules by which the lists were reordered."""
    seconds: float | None = None
    """For every fit and its lists."""
    validation_ndcg: float | None = None
    curve: list[Point] = []
    tuning: Tuning | None = None
    trials: list[Trial] = []
    rmse: float | None = None
    """Of predicted ratings, over the test pairs whose user and item are known."""
    length: int = LIST_LENGTH
    """How long the lists typically are."""
    has_vectors: bool = False
    geometry: Literal["cosine", "distance"] = "cosine"
    takes_queries: bool = False
    notes: list[str] = []
    colour: int = 0
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))


def write_run(folder: Path, dataset: Dataset, info: RunInfo, lists: Lists, parameters: dict[str, np.ndarray]) -> None:
    write_arrays(folder / LISTS_FILE, vars(lists))
    write_ranks(folder, dataset, lists)
    write_arrays(folder / TEST_FILE, parameters)
    write_record(folder / INFO_FILE, info)


def write_ranks(folder: Path, dataset: Dataset, lists: Lists) -> None:
    stage = dataset.test
    write_arrays(folder / RANKS_FILE, {"ranks": target_ranks(lists.items, stage.target_users, stage.targets.indices)})


def within_file(buckets: Buckets) -> str:
    return f"within-{'-'.join(map(str, buckets.edges))}.safetensors"


def map_file(method: str, kind: str) -> str:
    return f"map-{method}{'' if kind == 'item' else f'-{kind}'}.safetensors"


def default_buckets(dataset: Dataset) -> Buckets:
    return Buckets.equal(dataset.test.popularity)


def array_digest(*arrays: np.ndarray) -> str:
    digest = sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
