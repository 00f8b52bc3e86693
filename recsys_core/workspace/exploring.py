"""The exploration simulation for one run. Its truth is the test part, which the run never saw."""

import numpy as np
import pandas as pd

from recsys_core.errors import TailscopeError
from recsys_core.evaluation.buckets import TAIL_EDGE
from recsys_core.evaluation.exposure import exposure_counts
from recsys_core.evaluation.intervals import mean_interval
from recsys_core.practice.exploration import ROUNDS, SLOTS, policies, simulate
from recsys_core.workspace.run import Run

CANDIDATES, NEW_ITEMS = 100, 30


def _rates(targets: np.ndarray, n_users: int, n_items: int) -> np.ndarray:
    return np.bincount(targets, minlength=n_items) / max(n_users, 1)


def explore(run: Run, random_slots: int = 1, boldness: float = 0.05, tail_edge: int = TAIL_EDGE) -> pd.DataFrame:
    if not 0 <= random_slots <= SLOTS or not 0 <= boldness <= 10:
        raise TailscopeError(f"There can be 0 to {SLOTS} random slots, and a boldness of 0 to 10.")
    stage, earlier, n_items = run.dataset.test, run.dataset.validation, len(run.dataset.items)
    listed = exposure_counts(run.evaluated_lists(SLOTS), n_items)
    known = np.argsort(-listed, kind="stable")[: min(CANDIDATES, np.count_nonzero(listed))]
    if not len(known):
        raise TailscopeError("No user has both a history and a test item, so there is no truth to simulate.")
    # The newest items are those never seen before the test, and then the rarest.
    others = np.random.default_rng(0).permutation(np.setdiff1d(np.arange(n_items), known))
    new = others[np.argsort(stage.popularity[others], kind="stable")[:NEW_ITEMS]]
    items = np.append(known, new)
    truth = _rates(stage.targets.indices, len(stage.evaluated_users), n_items)[items]
    # The run says which items are better; the validation part says how high click rates are.
    typical = _rates(earlier.targets.indices, len(earlier.evaluated_users), n_items)[known].mean()
    prior = np.append((listed[known] / listed[known].mean() * typical).clip(max=1), np.full(len(new), np.nan))
    watched = len(known) + int(truth[len(known) :].argmax()) if len(new) else 0
    rows = [
        (name, measure, turn + 1, *mean_interval(values[turn]))
        for name, policy in policies(random_slots, boldness).items()
        for measure, values in simulate(
            policy, truth, prior, stage.popularity[items] < tail_edge, watched, boldness
        ).items()
        for turn in np.unique(np.geomspace(1, ROUNDS, 40).round().astype(int)) - 1
    ]
    table = pd.DataFrame(rows, columns=["policy", "measure", "round", "value", "low", "high"])
    return table.assign(watched=run.dataset.titles.iloc[items[watched]], truth=truth[watched])
