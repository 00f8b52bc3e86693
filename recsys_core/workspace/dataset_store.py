"""The datasets of a workspace: adding, opening and removing them."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from filelock import FileLock
from platformdirs import user_data_path

from recsys_core.datasets.dataset import Dataset, DatasetInfo
from recsys_core.datasets.recipe import Recipe
from recsys_core.errors import TailscopeError
from recsys_core.progress import Progress, Update, silent
from recsys_core.text import listed
from recsys_core.workspace import dataset_files
from recsys_core.workspace.storage import discard, read_record, short_digest, staging

if TYPE_CHECKING:
    from recsys_core.datasets.reading.sources import Source

DEMO = "demo"
_LONGEST_NAME = 100
_LEAST_FREE_BYTES = 1_000_000


class DatasetStore:
    """Readers and models are imported where they are used, so that looking at results starts quickly."""

    def __init__(self, home: str | os.PathLike[str] | None = None) -> None:
        chosen = home or os.environ.get("TAILSCOPE_HOME") or user_data_path("tailscope", appauthor=False)
        self.home = Path(chosen).expanduser().resolve()

    def __repr__(self) -> str:
        return f"<Workspace {self.home}>"

    def dataset_names(self) -> list[str]:
        return [DEMO, *sorted(info.name for info in self.dataset_infos() if info.name != DEMO)]

    def dataset_infos(self) -> list[DatasetInfo]:
        """Of those that can be opened. `problems` says what is wrong with any other."""
        return sorted((info for info in self._listing() if isinstance(info, DatasetInfo)), key=lambda info: info.name)

    def problems(self) -> list[str]:
        """Why a dataset cannot be opened, or nothing more be stored."""
        is_full = self.home.exists() and shutil.disk_usage(self.home).free < _LEAST_FREE_BYTES
        full = f"The disk of {self.home} is full. Queued jobs go on once it has room."
        return [problem for problem in self._listing() if isinstance(problem, str)] + [full] * is_full

    def _listing(self) -> Iterator[DatasetInfo | str]:
        for path in self.home.glob(f"datasets/*/{dataset_files.INFO_FILE}"):
            try:
                yield read_record(path, DatasetInfo)
            except TailscopeError as error:
                yield str(error)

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
        with scratch_folder() as scratch:
            sources = open_sources(log, recipe, scratch, *others)
            sources.check_columns_exist(named)
            return build_dataset(name, sources, recipe, progress)

    def check_new_name(self, name: str) -> str:
        name = tidy_name(name)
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


def tidy_name(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= _LONGEST_NAME or not name.isprintable():
        raise TailscopeError(f"A name needs 1 to {_LONGEST_NAME} printable characters.")
    return name


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix="tailscope-") as folder:
        yield Path(folder)
