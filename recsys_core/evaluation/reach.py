"""How much of a held-out part any model could reach, and how the fallback serves the rest."""

from dataclasses import dataclass

import numpy as np

from recsys_core.datasets.dataset import Stage
from recsys_core.datasets.interactions import row_of_entries
from recsys_core.evaluation.metrics import is_hit, per_owner, target_ranks
from recsys_core.evaluation.protocols import Sample
from recsys_core.ranking.fallback import Fallback
from recsys_core.ranking.lists import LIST_LENGTH
from recsys_core.text import count, percent


@dataclass(frozen=True)
class Reach:
    evaluated_users: int
    cold_users: int
    """With held-out items but no history."""
    idle_users: int
    """With a history but nothing held out. They are left out of every mean."""
    targets: int
    unseen_targets: int
    best_recall: float
    """What a perfect list of any length would get, given that it can only hold candidates."""

    @classmethod
    def of(cls, stage: Stage) -> "Reach":
        items = stage.targets.indices
        reachable = np.pad(stage.candidates, (0, stage.targets.shape[1] - len(stage.candidates)))[items]
        best = per_owner("recall", stage.target_users, reachable.astype(np.uint8), 1)
        return cls(
            evaluated_users=len(stage.evaluated_users),
            cold_users=int(np.count_nonzero(np.diff(stage.cold_targets.indptr))),
            idle_users=stage.history.n_users - len(stage.evaluated_users),
            targets=len(items),
            unseen_targets=int((items >= stage.history.n_items).sum()),
            best_recall=float(np.nanmean(best)) if len(items) else np.nan,
        )

    @property
    def covered(self) -> float:
        """The share of test users whom headline figures cover."""
        return self.evaluated_users / max(self.evaluated_users + self.cold_users, 1)

    @property
    def summary(self) -> str:
        if not self.evaluated_users:
            return ""
        who = f", the {percent(self.covered)} who have a history" if self.cold_users else ""
        return (
            f"Figures cover {count(self.evaluated_users, 'test user')}{who}. Of their test items, "
            f"{percent(self.unseen_targets / self.targets)} were never seen before, and the best reachable recall is "
            f"{self.best_recall:.2f}."
        )

    @property
    def warnings(self) -> list[str]:
        """What a reader must know before any figure."""
        if not self.evaluated_users:
            return ["No user has both a history and a test item, so accuracy cannot be measured. Try another split."]
        warnings = []
        if self.covered < 0.5:
            warnings.append(
                f"These figures cover only {percent(self.covered)} of test users: the other "
                f"{count(self.cold_users, 'user')} had no history, and get the fallback from every model."
            )
        if self.best_recall < 0.5:
            warnings.append(
                f"No model can pass a recall of {self.best_recall:.2f} here: "
                f"{percent(self.unseen_targets / self.targets)} of test items were never seen before the test."
                if self.unseen_targets > self.targets / 4
                else f"No model can pass a recall of {self.best_recall:.2f} here: most test items are not candidates."
            )
        return warnings


def cold_sample(stage: Stage, metric: str, k: int) -> Sample:
    """Test users without a history, who get what is popular in their segment."""
    fallback, users = (
        Fallback(stage.history, stage.segments),
        row_of_entries(stage.cold_targets) + stage.history.n_users,
    )
    _, examples, rows = np.unique(stage.segments[users], return_index=True, return_inverse=True)
    ranks = target_ranks(
        fallback.lists(users[examples], stage.candidates, LIST_LENGTH), rows, stage.cold_targets.indices
    )
    values = per_owner(metric, row_of_entries(stage.cold_targets), ranks, k, stage.cold_targets.data)
    return Sample(values[~np.isnan(values)], int(is_hit(ranks, k).sum()), len(ranks))
