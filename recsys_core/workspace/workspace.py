"""The folder that holds datasets and runs. The pages, the command line and Python all work through it."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING, Any

from filelock import FileLock
from platformdirs import user_data_path

from recsys_core.datasets.dataset import Dataset, DatasetInfo
from recsys_core.datasets.recipe import Recipe
from recsys_core.errors import TailscopeError
from recsys_core.progress import Progress, Update, silent
from recsys_core.text import listed
from recsys_core.workspace import dataset_files, run_files
from recsys_core.workspace.run import Run, runs_in
from recsys_core.workspace.run_files import RunInfo, Tuning
from recsys_core.workspace.storage import discard, read_record, short_digest, staging, write_record

if TYPE_CHECKING:
    from recsys_core.datasets.reading.sources import Source
    from recsys_core.models.base import Model

DEMO = "demo"
_LONGEST_NAME = 100


class Workspace:
    """Readers and models are imported where they are used, so that looking at results starts quickly."""

    def __init__(self, home: str | os.PathLike[str] | None = None) -> None:
        chosen = home or os.environ.get("TAILSCOPE_HOME") or user_data_path("tailscope", appauthor=False)
        self.home = Path(chosen).expanduser().resolve()

    def __repr__(self) -> str:
        return f"<Workspace {self.home}>"

    # Datasets

    def dataset_names(self) -> list[str]:
        return [DEMO, *sorted(info.name for info in self.dataset_infos() if info.name != DEMO)]

    def dataset_infos(self) -> list[DatasetInfo]:
        """Of those that can be opened. Asking for any other by name says what is wrong with it."""
        infos = []
        for path in self.home.glob(f"datasets/*/{dataset_files.INFO_FILE}"):
            try:
                infos.append(read_record(path, DatasetInfo))
            except TailscopeError:
                continue
        return sorted(infos, key=lambda info: info.name)

    def dataset(self, name: "str | Dataset") -> Dataset:
        name = name.name if isinstance(name, Dataset) else name
        if name == DEMO and not self._folder(DEMO).exists():
            from recsys_core.datasets.demo import build_demo

            with staging(self.home), FileLock(self.home / "demo.lock"):
                if not self._folder(DEMO).exists():
                    self._store(build_demo(DEMO))
        return dataset_files.read_dataset(self._existing(name))

    def add(
        self,
        name: str,
        log: "Source",
        *,
        items: "Source | list[Source] | None" = None,
        users: "Source | list[Source] | None" = None,
        test: "Source | None" = None,
        validation: "Source | None" = None,
        like: str | None = None,
        progress: Progress = silent,
        **options: Any,
    ) -> Dataset:
        """Add a file, a data frame or a sparse matrix. `options` are those of `tailscope add`, with underscores."""
        name = self.check_new_name(name)
        recipe = (self.dataset(like).info.recipe.reusable() if like else Recipe()).with_options(**options)
        tables = [given if isinstance(given, list) else [] if given is None else [given] for given in (items, users)]
        dataset = self._build(name, recipe, progress, log, *tables, validation, test, named=options.get("role", {}))
        dataset.check_event_types(options.get("event_weight", {}))
        return self.save(dataset)

    def fetch(self, known: str, name: str | None = None, progress: Progress = silent) -> Dataset:
        """Download a dataset of the catalogue from its publisher, and add it."""
        from recsys_core.datasets.catalogue import known_dataset

        entry = known_dataset(known)
        name, folder = self.check_new_name(name or known), self.home / "downloads" / entry.name
        files = entry.download(folder, progress)
        items = [files["items"]] if "items" in files else []
        try:
            dataset = self._build(
                name, Recipe(**entry.options), progress, files["log"], items, [], None, files.get("test")
            )
            entry.check(dataset.info.ledger)
        except TailscopeError as error:
            raise TailscopeError(f"{error} Nothing was added. To download it anew, delete {folder}.") from None
        dataset.info.credit = f"{entry.title}: {entry.credit}. {entry.terms}"
        self.save(dataset)
        shutil.rmtree(folder, ignore_errors=True)
        return self.dataset(name)

    def _build(
        self, name: str, recipe: Recipe, progress: Progress, log: "Source", *others: Any, named: Sequence[str] = ()
    ) -> Dataset:
        from recsys_core.datasets.building import build_dataset
        from recsys_core.datasets.reading.sources import open_sources

        progress(Update("Opening the files"))
        with _scratch() as scratch:
            sources = open_sources(log, recipe, scratch, *others)
            sources.check_columns_exist(named)
            return build_dataset(name, sources, recipe, progress)

    def check_new_name(self, name: str) -> str:
        name = _tidy_name(name)
        if name == DEMO or self._folder(name).exists():
            raise TailscopeError(f"There is already a dataset called {name}. Choose another name, or remove it first.")
        return name

    def save(self, dataset: Dataset) -> Dataset:
        self.check_new_name(dataset.name)
        self._store(dataset)
        return dataset

    def _store(self, dataset: Dataset) -> None:
        with staging(self.home) as draft:
            dataset_files.write_dataset(draft, dataset)
            target = self._folder(dataset.name)
            target.parent.mkdir(exist_ok=True)
            with self._lock():
                if target.exists():
                    raise TailscopeError(f"There is already a dataset called {dataset.name}.")
                draft.rename(target)

    def remove_dataset(self, name: str) -> None:
        """With all its runs. The demo comes back, without runs, when it is next used."""
        discard(self.home, self._existing(name))

    def export(self, dataset: "str | Dataset", folder: str | os.PathLike[str]) -> dict[str, int]:
        from recsys_core.workspace.exporting import export_split

        return export_split(self.dataset(dataset), Path(folder))

    def _folder(self, name: str) -> Path:
        """Named by a digest, so that a dataset's name never becomes a path."""
        return self.home / "datasets" / short_digest(name)

    def _existing(self, name: str) -> Path:
        if not self._folder(name).exists():
            raise TailscopeError(f"There is no dataset called {name!r}. Choose {listed(self.dataset_names(), 'or')}.")
        return self._folder(name)

    def _lock(self) -> FileLock:
        return FileLock(self.home / "workspace.lock")

    # Runs

    def runs(self, dataset: "str | Dataset | None" = None) -> list[Run]:
        name = dataset.name if isinstance(dataset, Dataset) else dataset
        if name is None:
            return [run for name in self.dataset_names() for run in self.runs(name)]
        return runs_in(self._folder(name) if name == DEMO else self._existing(name))[0]

    def damaged_runs(self, dataset: str) -> dict[str, str]:
        return runs_in(self._folder(dataset))[1]

    def run(self, reference: str) -> Run:
        """By its id, by the first few characters of it, or as DATASET/LABEL."""
        return Run(self.run_folder(reference))

    def run_folder(self, reference: str) -> Path:
        found = (
            [run.folder for run in self.runs() if reference == f"{run.info.dataset}/{run.label}"]
            if "/" in reference
            else []
        )
        found += [
            folder
            for folder in self.home.glob("datasets/*/runs/*")
            if len(reference) >= 4 and folder.name.startswith(reference)
        ]
        if len(found) != 1:
            problem = "Several runs match" if found else "There is no run"
            raise TailscopeError(
                f"{problem} {reference!r}. Give an id from `tailscope runs`, or DATASET/LABEL such as demo/ease."
            )
        return found[0]

    def train(
        self,
        dataset: "str | Dataset",
        model: "str | Model",
        seed: int = 0,
        progress: Progress = silent,
        tune: int | Tuning | None = None,
        **settings: Any,
    ) -> Run:
        """Fit, rank and store a model by name, or an instance of your own class. An identical run is reused.

        `tune` is a number of trials, or a `Tuning`. Settings that you give are not searched.
        """
        from recsys_core.registry import model_class
        from recsys_core.workspace import fitting, tuning

        if isinstance(model, str):
            model = model_class(model)(**settings)
        elif settings or isinstance(model, type):
            raise TailscopeError("Pass your own model as an instance that holds its settings, like MyModel(width=32).")
        data = self.dataset(dataset)
        info = fitting.plan_run(data, model, seed, Tuning.parse(trials=tune) if isinstance(tune, int) else tune)
        if (folder := self._folder(data.name) / "runs" / info.id).exists():
            return Run(folder)
        fitting.check_trainable(data, model)
        with staging(self.home) as draft:
            fit = tuning.tune_run if info.tuning else fitting.fit_run
            return self._publish(fit(data, model, info, draft, progress), draft)

    def missing_baselines(self, dataset: "str | Dataset", refit: bool = True) -> list[str]:
        data = self.dataset(dataset)
        wanted = {"popularity": True, "trending": data.has_times, "buy-again": data.info.recipe.repeats}
        present = {run.info.model for run in self.runs(data) if run.is_baseline and run.refit == refit}
        return [name for name, applies in wanted.items() if applies and name not in present]

    def baselines(self, dataset: "str | Dataset", refit: bool = True) -> list[Run]:
        """Popularity, with trending and buy-again where they apply. Trains those that are missing."""
        for name in self.missing_baselines(dataset, refit):
            self.train(dataset, name, refit=refit)
        return [run for run in self.runs(dataset) if run.is_baseline and run.refit == refit]

    def import_run(
        self,
        dataset: "str | Dataset",
        lists: "Source",
        name: str,
        item_vectors: "Source | None" = None,
        user_vectors: "Source | None" = None,
        columns: dict[str, str] | None = None,
    ) -> Run:
        """Make a run from another system's `user,item,rank` or `user,item,score` table."""
        from recsys_core.workspace.importing import import_run

        data, name = self.dataset(dataset), _tidy_name(name)
        vectors = {kind: given for kind, given in (("item", item_vectors), ("user", user_vectors)) if given is not None}
        with staging(self.home) as draft, _scratch() as scratch:
            return self._publish(import_run(data, name, lists, columns or {}, vectors, draft, scratch), draft)

    def load_run(self, archive: str | os.PathLike[str] | IO[bytes]) -> Run:
        """Open a saved run into the dataset with the same content. Nothing in the archive is executed."""
        from recsys_core.workspace.exporting import adopt_run, unpack_run

        with staging(self.home) as draft:
            info = unpack_run(Path(archive) if isinstance(archive, str | os.PathLike) else archive, draft)
            self.dataset(DEMO)
            homes = [other.name for other in self.dataset_infos() if other.digest == info.dataset_digest]
            if not homes:
                raise TailscopeError(
                    f"This run was made on a dataset called {info.dataset}, and none here has the same content. "
                    "Add the same files with the same options first."
                )
            data = self.dataset(info.dataset if info.dataset in homes else homes[0])
            return self._publish(adopt_run(data, info, draft), draft)

    def _publish(self, info: RunInfo, draft: Path) -> Run:
        with self._lock():
            if self.dataset(info.dataset).info.digest != info.dataset_digest:
                raise TailscopeError(f"The dataset {info.dataset} was replaced while this run was being made.")
            target = self._folder(info.dataset) / "runs" / info.id
            if not target.exists():
                siblings = self.runs(info.dataset)
                labels, colours = (
                    {run.label for run in siblings},
                    {run.info.colour for run in siblings if not run.is_baseline},
                )
                candidates = (info.label if n == 1 else f"{info.label} #{n}" for n in count(1))
                info.label = next(label for label in candidates if label not in labels)
                info.colour = next(colour for colour in count() if colour not in colours)
                write_record(draft / run_files.INFO_FILE, info)
                target.parent.mkdir(exist_ok=True)
                draft.rename(target)
        return Run(target)

    def rename_run(self, reference: str, label: str) -> Run:
        label = _tidy_name(label)
        with self._lock():
            run = self.run(reference)
            if any(other.label == label and other.id != run.id for other in self.runs(run.info.dataset)):
                raise TailscopeError(f"Another run of {run.info.dataset} is already called {label}.")
            run.info.label = label
            write_record(run.folder / run_files.INFO_FILE, run.info)
        return run

    def remove_run(self, reference: str) -> None:
        discard(self.home, self.run_folder(reference))


def _tidy_name(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= _LONGEST_NAME or not name.isprintable():
        raise TailscopeError(f"A name needs 1 to {_LONGEST_NAME} printable characters.")
    return name


@contextmanager
def _scratch() -> Iterator[Path]:
    with TemporaryDirectory(prefix="tailscope-") as folder:
        yield Path(folder)
