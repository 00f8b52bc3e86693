"""All that can be asked of a run."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from recsys_core.datasets.dataset import Dataset
from recsys_core.datasets.describing import describe_items
from recsys_core.errors import TailscopeError
from recsys_core.evaluation.metrics import check_k
from recsys_core.progress import Progress, silent
from recsys_core.workspace.stored_run import StoredRun

if TYPE_CHECKING:
    from recsys_core.workspace.explaining import Explanation
    from recsys_core.workspace.prototypes import Prototype
    from recsys_core.workspace.what_if import Removal, WhyNot


class Run(StoredRun):
    """Each answer has a module of its own, which loads when it is first asked for."""

    def evaluate(self, k: int = 20) -> dict[str, Any]:
        """Overall and per-bucket results, as `tailscope evaluate --json` prints them."""
        from recsys_core.workspace.summary import summarise

        return summarise(self, k)

    def explain(self, user: object, item: object) -> "Explanation":
        from recsys_core.workspace.explaining import explain

        return explain(self, self.dataset.user_with_history(user), self.dataset.index("item", item))

    def why_not(self, user: object, item: object, k: int = 20) -> "WhyNot":
        from recsys_core.workspace.what_if import why_not

        return why_not(self, user, item, k)

    def what_if(
        self, user: object = None, remove: Sequence[object] = (), add: Sequence[object] = (), k: int = 20
    ) -> pd.DataFrame:
        """The top `k` under a changed history, and then what left it: each item's `rank` now, and what it `was`.

        With no `user`, it is the list of someone new who has only the added items.
        """
        from recsys_core.workspace.what_if import what_if

        return what_if(self, user, remove, add, k)

    def smallest_removal(self, user: object, item: object, k: int = 20) -> "Removal":
        """A few history items without which `item` leaves the user's top `k`."""
        from recsys_core.workspace.what_if import smallest_removal

        return smallest_removal(self, user, item, k)

    def deletion_test(self) -> pd.DataFrame:
        """How often a recommendation leaves the top 20 when so many history `items` of a kind are `deleted`."""
        from recsys_core.workspace.what_if import deletion_table

        return deletion_table(self)

    def experiment(self, name: str, progress: Progress = silent) -> pd.DataFrame:
        """The table of "new-users", "new-items", "sampling", "candidates" or "indexes". It is stored."""
        from recsys_core.workspace.experiments import experiment

        return experiment(self, name, progress)

    def diversity_curves(self, **rules: Any) -> pd.DataFrame:
        """NDCG, diversity and coverage: as it is, along each rule alone, and last under the given `rules`."""
        from recsys_core.workspace.diversifying import diversity_curves

        return diversity_curves(self, **rules)

    def diversified_list(self, user: object, **rules: Any) -> pd.DataFrame:
        from recsys_core.workspace.diversifying import list_before_and_after

        return list_before_and_after(self, user, **rules)

    def explore(self, **options: Any) -> pd.DataFrame:
        """Each simulated `policy`'s `measure`s by `round`, given a number of `random_slots` and UCB's `boldness`."""
        from recsys_core.workspace.exploring import explore

        return explore(self, **options)

    def publish(self, path: str | Path, k: int = 20, progress: Progress = silent) -> list[Path]:
        """Refit on the whole log, and write lists and neighbours as .csv, .parquet or .sqlite."""
        from recsys_core.workspace.publishing import publish

        return publish(self, Path(path), k, progress)

    def prototype(self, item: object = None, users: Sequence[object] = ()) -> "Prototype":
        """For a protocf run: a known `item`'s prototype, or that of a new item whose first `users` are given."""
        from recsys_core.workspace.prototypes import open_prototype

        return open_prototype(self, item, users)

    def search(self, query: str, k: int = 20) -> pd.DataFrame:
        """The items that best match typed words, for a model that reads them."""
        from recsys_core.ranking.scorers import FunctionScorer
        from recsys_core.ranking.top_k import Ranker

        check_k(k)
        if not (self.info.takes_queries and self.can_score):
            raise TailscopeError(f"{self.label} cannot read a query. A tfidf run can.")
        model: Any = self.model()
        candidates = self.dataset.test.candidates
        ranker = Ranker(sparse.csr_array((1, len(candidates))), np.where(candidates, 0, -1))
        found = ranker.lists(FunctionScorer(lambda _: model.score_query(query)), np.zeros(1), k)
        places = slice(found.own[0])
        return describe_items(self.dataset, found.items[0, places]).assign(score=found.scores[0, places])


def missing_baselines(dataset: Dataset, runs: list[Run], refit: bool) -> list[str]:
    wanted = {"popularity": True, "trending": dataset.has_times, "buy-again": dataset.info.recipe.repeats}
    present = {run.info.model for run in runs if run.is_baseline and run.refit == refit}
    return [name for name, applies in wanted.items() if applies and name not in present]


def runs_in(dataset_folder: Path) -> tuple[list[Run], dict[str, str]]:
    runs, problems = [], {}
    for folder in dataset_folder.glob("runs/*"):
        try:
            runs.append(Run(folder))
        except TailscopeError as error:
            problems[folder.name] = str(error)
    return sorted(runs, key=lambda run: run.info.created), problems
