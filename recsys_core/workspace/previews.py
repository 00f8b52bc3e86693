"""What a dataset would be, before it is saved."""

from typing import get_args

import pandas as pd

from recsys_core.datasets.building import Draft
from recsys_core.datasets.recipe import Split
from recsys_core.errors import TailscopeError
from recsys_core.evaluation.reach import Reach


def split_options(draft: Draft) -> pd.DataFrame:
    """What each split that the log allows would leave to evaluate."""
    rows = []
    for method in get_args(Split)[1:]:
        try:
            reach = Reach.of(draft.dataset("preview", method).test)
        except TailscopeError:
            continue
        unseen = reach.unseen_targets / max(reach.targets, 1)
        rows.append((method, reach.evaluated_users, reach.covered, reach.targets, unseen, reach.best_recall))
    return pd.DataFrame(rows, columns=["split", "users", "covered", "targets", "unseen", "best_recall"])
