"""A study: a set of runs that vary one setting, over some seeds. Only its definition is stored."""

import os
import tomllib
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from recsys_core.datasets.dataset import Dataset
from recsys_core.errors import TailscopeError, plain_error
from recsys_core.progress import Progress, Update, silent
from recsys_core.registry import model_class
from recsys_core.resources import app_folder
from recsys_core.self_supervision.augmentations.catalogue import own_augmentations
from recsys_core.self_supervision.augmentations.contract import Backbone
from recsys_core.self_supervision.controls import COMPOSERS, control_runs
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


class Paper(BaseModel):
    """Published values to draw beside ours: for each series one for each level, or a single one."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    title: str
    measure: str
    values: dict[str, list[float]] = Field(min_length=1)
    levels: list[Any] = []


class Study(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    title: str = Field(min_length=1)
    about: str = ""
    published: str = ""
    """What a paper found, on its own data."""
    paper: Paper | None = None
    series: list[Series] = Field(min_length=1)
    base: dict[str, Any] = {}
    vary: dict[str, list[Any]] = Field({}, max_length=1)
    seeds: list[int] = Field([0], min_length=1)
    measure: Literal["accuracy", "sampled", "similarity", "tail"] = "accuracy"
    controls: Backbone | None = None
    """Adds the bare backbone and the contrast with no augmentation, and shows results as changes from the first."""
    own_augmentations: bool = False
    """Adds a series for each registered augmentation that suits the controls' backbone."""

    @classmethod
    def parse(cls, values: dict[str, Any]) -> "Study":
        try:
            study = cls.model_validate(values)
        except ValidationError as error:
            raise plain_error(error, "study field") from None
        if not (study.own_augmentations and study.controls):
            return study
        # They are written out, so that a saved study still lists them where they are not registered.
        names = [name for name, entry in own_augmentations().items() if entry.suits(study.controls)]
        model = COMPOSERS[study.controls].name
        own = [Series(model=model, label=name, settings={"augmentation": name}) for name in names]
        return study.model_copy(update={"series": study.series + own, "own_augmentations": False})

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


def plan_study(dataset: Dataset, study: Study, stored: Collection[str] = ()) -> list[Cell]:
    """Seed by seed, with the controls first. Refuses the whole study if a run cannot work whose id is not `stored`."""
    levels = study.vary[study.varied] if study.varied else [None]
    if not 0 < len(levels) * len(study.series) * len(study.seeds) <= MOST_RUNS:
        raise TailscopeError(f"A study must have from 1 to {MOST_RUNS} runs.")
    cells = []
    for seed in dict.fromkeys(study.seeds):
        for level in levels:
            for label, (name, settings) in _models_at(dataset, study, level).items():
                model = model_class(name)(**settings)
                cells.append(Cell(label, level, plan_run(dataset, model, seed)))
                if seed == study.seeds[0] and cells[-1].plan.id not in stored:
                    check_trainable(dataset, model)
    return cells


def _models_at(dataset: Dataset, study: Study, level: Any) -> dict[str, tuple[str, dict[str, Any]]]:
    base, varied = {"refit": False} | study.base, {study.varied: level} if study.varied else {}
    models = control_runs(study.controls, base | varied) if study.controls else {}
    for series in study.series:
        if (label := series.label or series.model) in models:
            raise TailscopeError(f"Two series of the study are called {label}. Give each a label of its own.")
        if not (series.needs and obstacle(dataset, model_class("tfidf")())):
            models[label] = (series.model, base | series.settings | varied)
    return models


def with_one_more_seed(study: Study) -> Study:
    return study.model_copy(update={"seeds": [*study.seeds, max(study.seeds) + 1]})


def with_stored_seeds(dataset: Dataset, study: Study, begun: Collection[str]) -> Study:
    """Takes in each following seed whose runs all have their ids among those `begun`."""
    plans = [cell.plan for cell in plan_study(dataset, study.model_copy(update={"seeds": study.seeds[:1]}), begun)]
    while all(
        plan_run(dataset, model_class(plan.model)(**plan.changed), max(study.seeds) + 1).id in begun for plan in plans
    ):
        study = with_one_more_seed(study)
    return study


def studies_using(workspace: Workspace, run: Run) -> list[str]:
    titles = []
    for study in (*saved_studies(workspace), *ready_made().values()):
        with suppress(TailscopeError):
            cells = plan_study(run.dataset, study.model_copy(update={"seeds": [run.info.seed]}))
            titles += [study.title] * any(cell.plan.id == run.id for cell in cells)
    return titles


def finished(cells: list[Cell], runs: list[Run]) -> list[tuple[Cell, Run]]:
    by_id = {run.id: run for run in runs}
    return [(cell, by_id[cell.plan.id]) for cell in cells if cell.plan.id in by_id]


def run_study(
    workspace: Workspace, dataset: Dataset, study: Study, progress: Progress = silent, cluster: str | None = None
) -> list[tuple[Cell, Run]]:
    """Train what is missing, so a stopped study goes on where it was."""
    stored = {run.id for run in workspace.runs(dataset)}
    cells, runs = plan_study(dataset, study, stored), []
    save_study(workspace, study)
    if cluster and (missing := {cell.plan.id: cell.plan for cell in cells if cell.plan.id not in stored}):
        workspace.train_on_cluster(cluster, dataset, list(missing.values()), progress)
    for n, cell in enumerate(cells):

        def report(update: Update, n: int = n, label: str = cell.plan.label) -> None:
            progress(Update(f"{label}: {update.message}", (n + (update.share or 0)) / len(cells)))

        runs.append(workspace.train(dataset, cell.plan.model, cell.plan.seed, report, None, **cell.plan.changed))
    return list(zip(cells, runs, strict=True))
