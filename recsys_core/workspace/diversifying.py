"""A run's stored lists under rules for variety. It needs no model, so it works on imported runs too."""

from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError
from scipy import sparse

from recsys_core.datasets.dataset import Dataset
from recsys_core.datasets.describing import describe_items
from recsys_core.datasets.interactions import Interactions, row_items, unit_rows
from recsys_core.embeddings.neighbours import place
from recsys_core.embeddings.projections import vectors_from_rows
from recsys_core.errors import TailscopeError, plain_error
from recsys_core.evaluation.buckets import TAIL_EDGE
from recsys_core.evaluation.exposure import evenly_spaced, exposure_counts, exposure_metrics, item_likeness
from recsys_core.evaluation.intervals import share_interval
from recsys_core.evaluation.metrics import per_owner, target_ranks
from recsys_core.models.terms import CONTENT
from recsys_core.models.tfidf import TfIdf
from recsys_core.ranking.diversity import Diversity, diversify
from recsys_core.ranking.lists import Lists
from recsys_core.workspace import run_files
from recsys_core.workspace.run import Run
from recsys_core.workspace.run_files import RunInfo
from recsys_core.workspace.storage import read_arrays, short_digest

_MOST_USERS = 5_000
_SWEEPS = {
    "MMR": ("relevance", (0.85, 0.7, 0.55, 0.4, 0.2)),
    "Cap": ("cap", (0.6, 0.4, 0.25, 0.15)),
    "No duplicates": ("duplicates", (0.8, 0.6, 0.4, 0.25)),
}
"""Caps are shares of the list."""


def parse_rules(dataset: Dataset, **values: Any) -> Diversity:
    try:
        rules = Diversity(**values)
    except ValidationError as error:
        raise plain_error(error, "diversity rule") from None
    if rules.cap and not dataset.categories[1]:
        raise TailscopeError(f"A cap needs categories, and the items of {dataset.name} have none.")
    return rules


@lru_cache(maxsize=1)
def _tables(dataset: Dataset) -> tuple[np.ndarray, sparse.csr_array]:
    """MMR goes by what the diversity measure does. Duplicates go by words and labels, or else by who had them."""
    rows = item_likeness(dataset)
    if any(name in dataset.items for name in CONTENT):
        catalogue = np.arange(len(dataset.items), dtype=np.int32)
        content = TfIdf().fit(Interactions(1, len(catalogue), 0 * catalogue, catalogue, items=dataset.items)).by_item
    else:
        content = unit_rows(rows)
    return place(vectors_from_rows(rows)), sparse.csr_array(content, dtype=np.float32)


def diversified(dataset: Dataset, lists: Lists, rules: Diversity) -> Lists:
    return diversify(lists, rules, *_tables(dataset), dataset.categories[0])


def _stored_lists(run: Run, users: np.ndarray | slice) -> Lists:
    return Lists(*(run.read_lists(name, users) for name in ("items", "scores", "own")))


def _measured(run: Run, rules: Diversity) -> dict[str, Any]:
    stage = run.dataset.test
    users = stage.evaluated_users[evenly_spaced(len(stage.evaluated_users), _MOST_USERS)]
    stored, targets = (
        run.remember("sampled lists", lambda: _stored_lists(run, users), large=True),
        stage.targets[users].tocoo(),
    )
    items = diversified(run.dataset, stored, rules).items
    top = items[:, : rules.k]
    beyond = exposure_metrics(run.dataset, top, exposure_counts(top, len(run.dataset.items)), TAIL_EDGE, users)
    accuracy = share_interval(
        per_owner("ndcg", targets.row, target_ranks(items, targets.row, targets.col), rules.k)
    )._asdict()
    return {"setting": rules.label, **accuracy, **{name: beyond[name].value for name in ("diversity", "coverage")}}


def diversity_curves(run: Run, **chosen: Any) -> pd.DataFrame:
    rules = parse_rules(run.dataset, **chosen)
    points = [("As it is", Diversity(k=rules.k))]
    for method, (name, values) in _SWEEPS.items():
        if name == "cap":
            values = (
                tuple(dict.fromkeys(max(round(share * rules.k), 1) for share in values))
                if run.dataset.categories[1]
                else ()
            )
        points += [(method, Diversity(**{"k": rules.k, name: value})) for value in values]
    return pd.DataFrame(
        {"method": method} | run.remember(("diversity", point), partial(_measured, run, point))
        for method, point in [*points, ("Your setting", rules)]
    )


def list_before_and_after(run: Run, user: object, **chosen: Any) -> pd.DataFrame:
    rules, row = parse_rules(run.dataset, **chosen), run.dataset.user_with_history(user)
    before, parts = _stored_lists(run, slice(row, row + 1)), []
    for side, lists in (("before", before), ("after", diversified(run.dataset, before, rules))):
        items = lists.items[0, : rules.k][lists.items[0, : rules.k] >= 0]
        parts.append(
            describe_items(run.dataset, items).assign(
                side=side, hit=np.isin(items, row_items(run.dataset.test.targets, row))
            )
        )
    return pd.concat(parts, ignore_index=True)


def plan_diversified(parent: Run, rules: Diversity) -> RunInfo:
    if parent.info.diversity:
        raise TailscopeError(f"{parent.label} already has diversity rules. Start from the run that it came from.")
    about = {
        "id": short_digest(parent.id, rules.model_dump()),
        "label": f"{parent.label} + {rules.label}",
        "parent": parent.id,
    }
    notes = [f"The top {rules.k} of {parent.label}, reordered. The scores are still that run's."]
    return parent.info.model_copy(
        update=about
        | {"diversity": rules.model_dump(), "created": datetime.now(UTC), "validation_ndcg": None, "notes": notes}
    )


def diversify_run(parent: Run, info: RunInfo, folder: Path) -> RunInfo:
    """It keeps its parent's vectors, for maps, and no model."""
    lists = diversified(parent.dataset, _stored_lists(parent, slice(None)), Diversity(**info.diversity))
    arrays = read_arrays(parent.folder / run_files.TEST_FILE)
    run_files.write_run(
        folder,
        parent.dataset,
        info,
        lists,
        {name: arrays[name] for name in arrays.keys() & {"item_vectors", "user_vectors"}},
    )
    return info
