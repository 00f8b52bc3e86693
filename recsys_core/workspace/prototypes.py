"""One of ProtoCF's prototypes opened up: for a known item, or for a new one from its first users."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from recsys_core.datasets.interactions import row_items
from recsys_core.errors import TailscopeError
from recsys_core.models.protocf import ProtoCf
from recsys_core.text import listed, shorten
from recsys_core.workspace.run import Run

_SHOWN, _NAMING_ITEMS = 10, 1000
Ranked = list[tuple[str, str, float]]
"""An id, its title or description, and a cosine."""


class Prototype(BaseModel):
    support: list[str]
    """The users that it is computed from."""
    groups: list[tuple[str, float]]
    """Those it attends to most, each named by its nearest titles, with its share of the attention."""
    gate: float
    """The mean prototype's average share; the groups have the rest."""
    under_base: Ranked
    under_prototype: Ranked
    """Its nearest items. A new item has no base vector."""
    audience: Ranked
    """The other users who score it highest, by the few-shot term alone."""


def open_prototype(run: Run, item: object = None, users: Sequence[object] = ()) -> Prototype:
    model, dataset = run.model(), run.dataset
    if not isinstance(model, ProtoCf):
        raise TailscopeError(f"{run.label} has no prototypes. A protocf run has.")
    networks, data = model.networks, model.data
    index = None if item is None else dataset.index("item", item)
    support = np.unique([dataset.index("user", user) for user in users]).astype(int)
    if index is not None:
        if index >= data.n_items:
            raise TailscopeError(
                f"{dataset.titles.iloc[index]} had no user when {run.label} was fitted. Give it some, as a new item."
            )
        support = row_items(networks.support(), index)
    if not len(support) or support.max() >= data.n_users:
        raise TailscopeError(f"A prototype needs at least one user, and only users whom {run.label} knows.")
    (base_items, prototypes), user_vectors = np.hsplit(model.item_vectors, 2), np.hsplit(model.user_vectors, 2)[1]
    vector, attention, gate = networks.prototype_of(user_vectors[support])

    def nearest(
        cosines: np.ndarray, left_out: Sequence[int] | np.ndarray, ids: Sequence[str], names: Sequence[str]
    ) -> Ranked:
        order = np.argsort(-cosines, kind="stable")
        return [(ids[n], names[n], float(cosines[n])) for n in order[~np.isin(order, left_out)][:_SHOWN]]

    items, known = (
        (dataset.items["id"].array, dataset.titles.array),
        np.argsort(-data.popularity, kind="stable")[:_NAMING_ITEMS],
    )
    groups = []
    for group in np.argsort(-attention)[:5]:
        near = known[np.argsort(-prototypes[known] @ model.parameters["maker.groups"][group])[:3]]
        groups.append((listed(shorten(title, 30) for title in dataset.titles.iloc[near]), float(attention[group])))
    user_ids, itself = dataset.users["id"].array, [] if index is None else [index]
    holders = support if index is None else row_items(data.by_item, index)
    return Prototype(
        support=list(user_ids[support]),
        groups=groups,
        gate=gate,
        under_base=[] if index is None else nearest(base_items @ base_items[index], itself, *items),
        under_prototype=nearest(prototypes @ vector, itself, *items),
        audience=nearest(user_vectors @ vector, holders, user_ids, user_ids),
    )
