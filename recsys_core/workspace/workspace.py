"""The folder that holds datasets and runs. The pages, the command line and Python all work through it."""

import itertools
import os
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from recsys_core.datasets.dataset import Dataset
from recsys_core.errors import TailscopeError
from recsys_core.progress import Progress, silent
from recsys_core.workspace import run_files
from recsys_core.workspace.dataset_store import DEMO, DatasetStore, scratch_folder, tidy_name
from recsys_core.workspace.run import Run, missing_baselines, runs_in
from recsys_core.workspace.run_files import RunInfo, Tuning
from recsys_core.workspace.storage import discard, staging, write_record

if TYPE_CHECKING:
    import pandas as pd

    from recsys_core.datasets.reading.sources import Source
    from recsys_core.models.base import Model
    from recsys_core.workspace.comparison import Comparison


class Workspace(DatasetStore):
    def runs(self, dataset: "str | Dataset | None" = None) -> list[Run]:
        name = dataset.name if isinstance(dataset, Dataset) else dataset
        if name is None:
            return [run for name in self.dataset_names() for run in self.runs(name)]
        return self.runs_and_problems(name)[0]

    def runs_and_problems(self, dataset: str) -> tuple[list[Run], dict[str, str]]:
        """Oldest first; and by id, the reason why any other run cannot be opened."""
        return runs_in(self._folder(dataset) if dataset == DEMO else self._existing(dataset))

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
        cluster: str | None = None,
        **settings: Any,
    ) -> Run:
        """Fit, rank and store a model by name, or an instance of your own class. An identical run is reused.

        `tune` is a number of trials, or a `Tuning`. Settings that you give are not searched.
        `cluster` is the address of a Dask scheduler.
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
        if cluster:
            self.train_on_cluster(cluster, data, [info], progress)
            return Run(folder)
        with staging(self.home) as draft:
            return self._publish(tuning.make_run(data, model, info, draft, progress), draft)

    def train_on_cluster(self, address: str, dataset: Dataset, plans: list[RunInfo], progress: Progress) -> None:
        from recsys_core.workspace.cluster import train_on_cluster

        if any(plan.origin != "built-in" for plan in plans):
            raise TailscopeError("Only Tailscope's own models can train on a cluster.")
        for archive in train_on_cluster(address, self._folder(dataset.name), plans, progress):
            self.load_run(archive)

    def diversify(self, run: str | Run, **rules: Any) -> Run:
        """A run with another's lists reordered, by MMR's `relevance`, a `cap` and a limit for `duplicates`, to `k`."""
        from recsys_core.workspace.diversifying import diversify_run, parse_rules, plan_diversified

        parent = self.run(run) if isinstance(run, str) else run
        info = plan_diversified(parent, parse_rules(parent.dataset, **rules))
        with staging(self.home) as draft:
            return self._publish(diversify_run(parent, info, draft), draft)

    def study(
        self,
        dataset: "str | Dataset",
        study: str | os.PathLike[str],
        cluster: str | None = None,
        progress: Progress = silent,
    ) -> "pd.DataFrame":
        """Train what a ready-made study or a TOML file lacks. Returns what it measured, by `series` and `level`."""
        from recsys_core.workspace.studies import find_study, run_study
        from recsys_core.workspace.study_results import study_table

        chosen = find_study(study)
        return study_table(chosen, run_study(self, self.dataset(dataset), chosen, progress, cluster))

    def compare(self, dataset: "str | Dataset", runs: list[Run] | None = None) -> "Comparison":
        """Some runs with their baselines. By default all that were refitted, or else all that were not."""
        from recsys_core.workspace.comparison import Comparison

        others = [run for run in runs or self.runs(dataset) if not run.is_baseline]
        refit = not others or any(run.refit for run in others)
        return Comparison(self.baselines(dataset, refit) + [run for run in others if runs or run.refit == refit])

    def rerank(
        self, run: str | Run, penalty: float = 0, blend: float | None = None, progress: Progress = silent
    ) -> Run:
        """A run with another's scores less `penalty` x ln(1 + the item's users). ProtoCF also takes a `blend`."""
        from recsys_core.workspace.reranking import plan_reranked, rerank_run

        parent = self.run(run) if isinstance(run, str) else run
        info = plan_reranked(parent, penalty, blend)
        if (folder := parent.folder.with_name(info.id)).exists():
            return Run(folder)
        with staging(self.home) as draft:
            return self._publish(rerank_run(parent, info, draft, progress), draft)

    def baselines(self, dataset: "str | Dataset", refit: bool = True) -> list[Run]:
        """Popularity, with trending and buy-again where they apply. Trains those that are missing."""
        for name in missing_baselines(self.dataset(dataset), self.runs(dataset), refit):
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

        data, name = self.dataset(dataset), tidy_name(name)
        vectors = {kind: given for kind, given in (("item", item_vectors), ("user", user_vectors)) if given is not None}
        with staging(self.home) as draft, scratch_folder() as scratch:
            return self._publish(import_run(data, name, lists, columns or {}, vectors, draft, scratch), draft)

    def load_run(self, archive: str | os.PathLike[str] | IO[bytes]) -> Run:
        """Open a saved run into the dataset with the same content. Nothing in the archive is executed."""
        from recsys_core.workspace.exporting import adopt_run, unpack_run

        with staging(self.home) as draft:
            info = unpack_run(Path(archive) if isinstance(archive, str | os.PathLike) else archive, draft)
            if info.dataset == DEMO:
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
                candidates = (info.label if n == 1 else f"{info.label} #{n}" for n in itertools.count(1))
                info.label = next(label for label in candidates if label not in labels)
                info.colour = next(colour for colour in itertools.count() if colour not in colours)
                write_record(draft / run_files.INFO_FILE, info)
                target.parent.mkdir(exist_ok=True)
                draft.rename(target)
        return Run(target)

    def rename_run(self, reference: str, label: str) -> Run:
        label = tidy_name(label)
        with self._lock():
            run = self.run(reference)
            if any(other.label == label and other.id != run.id for other in self.runs(run.info.dataset)):
                raise TailscopeError(f"Another run of {run.info.dataset} is already called {label}.")
            run.info.label = label
            write_record(run.folder / run_files.INFO_FILE, run.info)
        return run

    def remove_run(self, reference: str) -> None:
        discard(self.home, self.run_folder(reference))
