"""What an augmentation does to one user and to every item, with no training. The views are training's own."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import torch
from scipy import sparse

from recsys_core.datasets.interactions import Interactions, row_items
from recsys_core.evaluation.exposure import evenly_spaced
from recsys_core.models.graph_network import GraphNetwork
from recsys_core.models.lightgcn import LightGcnSettings
from recsys_core.models.views import View
from recsys_core.self_supervision.augmentations.contract import Augmentation, Backbone
from recsys_core.self_supervision.augmentations.drawing import Views
from recsys_core.self_supervision.augmentations.graphs import pagerank_vectors
from recsys_core.training.context import Context

_SHOWN, _OTHER_USERS, _SAMPLE, _NEIGHBOURS = 12, 3, 2000, 10


@dataclass
class Preview:
    effects: dict[str, tuple[np.ndarray, np.ndarray]]
    """For each item, a part and the whole that it is a share of. Both add up over a bucket."""
    before: list[int] = field(default_factory=list)
    after: list[int] = field(default_factory=list)
    """The user's latest items, or those nearest to their vector. -1 is the mask token."""
    edges: list[tuple[int, int, str]] = field(default_factory=list)
    """A user, an item, and "kept", "removed" or "added"."""
    vectors: list[list[float]] = field(default_factory=list)
    """The user's, before and after."""


def preview(data: Interactions, augmentation: Augmentation, strength: float, user: int, seed: int) -> Preview:
    backbone: Backbone = "sequence" if augmentation.acts_on == "sequence" else "graph"
    view = Views(augmentation, strength, backbone, data, np.random.default_rng(seed)).next()
    if view.graph:
        return _of_graph(data, view.graph.pairs, user)
    return _of_sequences(data, view, user) if view.sequence else _of_vectors(data, view, user)


def _of_sequences(data: Interactions, view: View, user: int) -> Preview:
    assert view.sequence
    shown = data.item[data.events_of(user)][-_SHOWN:]
    changed = view.sequence(shown)
    held, lost, gained, moved = (Counter[int]() for _ in range(4))
    for history in data.sequences(evenly_spaced(data.n_users, _SAMPLE)):
        before, after = history[-50:].tolist(), view.sequence(history[-50:]).tolist()
        held.update(before)
        lost.update(Counter(before) - Counter(after))
        gained.update(Counter(after) - Counter(before))
        if sorted(before) == sorted(after):
            moved.update(old for old, new in zip(before, after, strict=True) if old != new)

    def by_item(counts: Counter[int]) -> np.ndarray:
        return np.bincount(np.fromiter(counts, int), list(counts.values()), data.n_items)[: data.n_items]

    parts = {"Events removed": lost, "Events added": gained, "Events moved": moved}
    effects = {name: (by_item(counts), by_item(held)) for name, counts in parts.items()}
    return Preview(effects, shown.tolist(), np.where(changed == data.n_items, -1, changed).tolist())


def _of_graph(data: Interactions, changed: sparse.csr_array, user: int) -> Preview:
    present = changed.sign()
    kept, degree = present.multiply(data.matrix).sum(axis=0), present.sum(axis=0)
    effects = {
        "Edges removed": (data.popularity - kept, data.popularity),
        "Edges added": (degree - kept, data.popularity),
        "Items cut off completely": ((degree == 0) * 1.0, np.ones(data.n_items)),
    }
    own = row_items(data.matrix, user)
    own = own[np.argsort(-data.popularity[own], kind="stable")][evenly_spaced(len(own), _SHOWN - 2)]
    pairs = [(user, item) for item in own]
    for item in own:
        others = np.setdiff1d(row_items(data.by_item, item), [user])
        pairs += [(other, item) for other in others[evenly_spaced(len(others), _OTHER_USERS)]]
    edges = [(int(who), int(item), "kept" if present[who, item] else "removed") for who, item in pairs]
    added = np.setdiff1d(present[[user]].nonzero()[1], row_items(data.matrix, user))[: _SHOWN // 2]
    return Preview(effects, edges=edges + [(user, int(item), "added") for item in added])


@torch.no_grad()
def _of_vectors(data: Interactions, view: View, user: int) -> Preview:
    """LightGCN's encoder over vectors from the graph's spectrum, which stand in for trained ones."""
    start = np.concatenate(pagerank_vectors(data))
    network = GraphNetwork(data, LightGcnSettings.parse({"width": start.shape[1]}), Context())
    network.embeddings.copy_(torch.as_tensor(start))
    network.embeddings /= network.encode().norm(dim=1).median().clamp_min(1e-12)
    encoded = [vectors.cpu() for vectors in (network.encode(), network.encode(view))]
    before, after = (vectors[data.n_users :] for vectors in encoded)
    units = [torch.nn.functional.normalize(items, dim=1) for items in (before, after)]
    by_popularity, n = np.argsort(-data.popularity, kind="stable"), min(_NEIGHBOURS, data.n_items)
    tried = by_popularity[np.unique(np.geomspace(1, data.n_items, _SAMPLE // 4).astype(int) - 1)]
    # Each item's old and new vector both look for neighbours among the old ones.
    old, new = ((table[tried] @ units[0].T).topk(n).indices for table in units)
    replaced, asked = np.zeros(data.n_items), np.zeros(data.n_items)
    replaced[tried], asked[tried] = n - (old[:, :, None] == new[:, None]).sum(dim=(1, 2)).numpy(), n
    effects = {
        "Distance moved, of its length": ((after - before).norm(dim=1).numpy(), before.norm(dim=1).numpy()),
        "Nearest items replaced": (replaced, asked),
    }
    nearest_before, nearest_after = [(units[0] @ vectors[user]).topk(n).indices.tolist() for vectors in encoded]
    return Preview(effects, nearest_before, nearest_after, vectors=[vectors[user].tolist() for vectors in encoded])
