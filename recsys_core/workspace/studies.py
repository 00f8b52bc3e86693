"""A study: a set of runs that vary one setting, over some seeds. Only its definition is stored."""

import os
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from recsys_core.datasets.dataset import Dataset
from recsys_core.errors import TailscopeError, plain_error
from recsys_core.progress import Progress, Update, silent
from recsys_core.registry import model_class
from recsys_core.resources import app_folder
from recsys_core.text import listed
from recsys_core.workspace.fitting import check_trainable, obstacle, plan_run
from recsys_core.workspace.run import Run
from recsys_core.workspace.run_files import RunInfo
from recsys_core.workspace.storage import read_record, short_digest, write_record
from recsys_core.workspace.workspace import Workspace

MOST_RUNS = 500


class Series(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    model: str
    label: str = ""
    settings: dict[str, Any] = {}
    needs: Literal["content"] | None = None
    """Leave the series out on a dataset without this."""


class Study(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    title: str = Field(min_length=1)
    about: str = ""
    published: str = ""
    """What a paper found, on its own data."""
    series: list[Series] = Field(min_length=1)
    base: dict[str, Any] = {}
    vary: dict[str, list[Any]] = Field({}, max_length=1)
    seeds: list[int] = Field([0], min_length=1)
    measure: Literal["accuracy", "sampled", "similarity"] = "accuracy"

    @classmethod
    def parse(cls, values: dict[str, Any]) -> "Study":
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise plain_error(error, "study field") from None

    @property
    def varied(self) -> str | None:
        return next(iter(self.vary), None)


@dataclass(frozen=True)
class Cell:
    series: str
    level: Any
    """The value of the setting that varies."""
    plan: RunInfo


def read_study(path: Path) -> Study:
    try:
        return Study.parse(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (OSError, ValueError) as error:
        raise TailscopeError(f"Cannot read the study {path}: {getattr(error, 'strerror', None) or error}.") from None


def ready_made() -> dict[str, Study]:
    return {path.stem: read_study(path) for path in sorted((app_folder() / "data" / "studies").glob("*.toml"))}


def find_study(reference: "str | os.PathLike[str]") -> Study:
    """A ready-made study by name, or a TOML file."""
    studies = ready_made()
    if str(reference) not in studies and not Path(reference).exists():
        raise TailscopeError(f"There is no study or file called {str(reference)!r}. Ready-made: {listed(studies)}.")
    return studies.get(str(reference)) or read_study(Path(reference))


def saved_studies(workspace: Workspace) -> list[Study]:
    return [read_record(path, _Saved).study for path in sorted(workspace.home.glob("studies/[!.]*.json"))]


def save_study(workspace: Workspace, study: Study) -> None:
    """So that the Studies page lists it. It takes the place of one with the same title."""
    if study not in ready_made().values():
        (workspace.home / "studies").mkdir(exist_ok=True)
        write_record(_path(workspace, study), _Saved(study=study))


def forget_study(workspace: Workspace, study: Study) -> None:
    _path(workspace, study).unlink(missing_ok=True)


def _path(workspace: Workspace, study: Study) -> Path:
    return workspace.home / "studies" / f"{short_digest(study.title)}.json"


class _Saved(BaseModel):
    study: Study


def plan_study(dataset: Dataset, study: Study) -> list[Cell]:
    """Refuses the whole study if any of its runs cannot work."""
    levels = study.vary[study.varied] if study.varied else [None]
    if not 0 < len(levels) * len(study.series) * len(study.seeds) <= MOST_RUNS:
        raise TailscopeError(f"A study must have from 1 to {MOST_RUNS} runs.")
    labels = [series.label or series.model for series in study.series]
    if len(set(labels)) < len(labels):
        raise TailscopeError("Two series of the study have one name. Give each a label.")
    cells = []
    for label, series in zip(labels, study.series, strict=True):
        if series.needs and obstacle(dataset, model_class("tfidf")()):
            continue
        for level in levels:
            varied = {study.varied: level} if study.varied else {}
            model = model_class(series.model)(**{"refit": False} | study.base | series.settings | varied)
            check_trainable(dataset, model)
            cells += [Cell(label, level, plan_run(dataset, model, seed)) for seed in dict.fromkeys(study.seeds)]
    return cells


def run_study(
    workspace: Workspace, dataset: Dataset, study: Study, progress: Progress = silent
) -> list[tuple[Cell, Run]]:
    """Train what is missing, so a stopped study goes on where it was."""
    cells, runs = plan_study(dataset, study), []
    save_study(workspace, study)
    for n, cell in enumerate(cells):

        def report(update: Update, n: int = n, label: str = cell.plan.label) -> None:
            progress(Update(f"{label}: {update.message}", (n + (update.share or 0)) / len(cells)))

        runs.append(workspace.train(dataset, cell.plan.model, cell.plan.seed, report, None, **cell.plan.changed))
    return list(zip(cells, runs, strict=True))
