"""Every augmentation by name: ours, and those that a user registers."""

import inspect
import os
import re
import runpy
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from types import CodeType, FunctionType
from typing import Any, TypeVar, get_args

from recsys_core.errors import TailscopeError
from recsys_core.self_supervision.augmentations import features, graphs, sequences
from recsys_core.self_supervision.augmentations.contract import Augmentation, Draw, Target
from recsys_core.text import listed

Change = TypeVar("Change", bound=Callable[[Any, Draw], Any])
NONE = "none"
BUILT_IN = {
    NONE: Augmentation(lambda value, draw: value, None, 0, "Both views are the data as it is."),
    "mask": Augmentation(sequences.mask, "sequence", 0.3, "Hides {:.0%} of the items behind a mask token."),
    "crop": Augmentation(sequences.crop, "sequence", 0.4, "Cuts {:.0%} off its ends, and keeps one stretch."),
    "reorder": Augmentation(sequences.reorder, "sequence", 0.4, "Shuffles one stretch of {:.0%} of the items."),
    "substitute": Augmentation(
        sequences.substitute, "sequence", 0.2, "Swaps {:.0%} of the items for their most correlated item."
    ),
    "insert": Augmentation(
        sequences.insert, "sequence", 0.4, "Puts the most correlated item before {:.0%} of the items."
    ),
    "crop-mask-reorder": Augmentation(
        sequences.crop_mask_or_reorder, "sequence", 0.3, "Crops, masks or reorders, at random."
    ),
    "any-of-five": Augmentation(
        sequences.any_of_five, "sequence", 0.3, "Crops, masks, reorders, substitutes or inserts, at random."
    ),
    "edge-dropout": Augmentation(graphs.drop_edges, "graph", 0.1, "Removes {:.0%} of the edges."),
    "node-dropout": Augmentation(
        graphs.drop_nodes, "graph", 0.1, "Removes every edge of {:.0%} of the users and items."
    ),
    "diffusion": Augmentation(
        graphs.diffuse, "graph", 0.1, "Adds edges to the unseen items of highest PageRank: 50 times {:g} for each user."
    ),
    "subgraph": Augmentation(
        graphs.sample_subgraph,
        "graph",
        0.2,
        "Keeps what short random walks reach first, and leaves out {:.0%} of the nodes.",
    ),
    "feature-dropout": Augmentation(
        features.drop_features, "features", 0.1, "Zeroes {:.0%} of each embedding's entries."
    ),
    "shuffling": Augmentation(
        features.shuffle_rows,
        "features",
        1,
        "Deals {:.0%} of the embeddings out anew, which makes a negative view.",
        corrupts=True,
    ),
    "clustering": Augmentation(
        features.move_to_centroids,
        "features",
        1,
        "Moves each embedding {:.0%} of the way to the centre of its cluster.",
        one_sided=True,
    ),
    "mixing": Augmentation(
        features.mix_rows, "features", 0.2, "Blends up to {:.0%} of another row into each embedding."
    ),
    "noise": Augmentation(
        features.add_noise,
        "features",
        0.1,
        "Moves each vector by {:g} in a random direction that keeps its signs.",
        every_hop=True,
    ),
    "neuron-masking": Augmentation(features.mask_neurons, "hidden", 0.3, "Silences {:.0%} of every layer's outputs."),
    "layer-dropping": Augmentation(
        features.drop_layers, "layers", 0.3, "Leaves out each hop, or each feed-forward layer, with a chance of {:.0%}."
    ),
}
_own: dict[str, tuple[str, Augmentation]] = {}


def register_augmentation(name: str, acts_on: Target, strength: float = 0.1) -> Callable[[Change], Change]:
    """Decorates `change(value, draw)`, which is given a "sequence", a "graph" or "features", and returns it changed.

    Runs know it as `name@digest`. The digest follows its code, with the plain values and the functions of its
    own file that it names, so that a run of an older version is not reused.
    """
    if name in BUILT_IN or not re.fullmatch(r"[\w-]{1,40}", name):
        raise TailscopeError(f"Give the augmentation a new name of letters, digits and hyphens, not {name!r}.")
    if acts_on not in get_args(Target) or not 0 <= strength <= 1:
        raise TailscopeError(f"An augmentation acts on {listed(get_args(Target), 'or')}, at a strength from 0 to 1.")

    def register(change: Change) -> Change:
        digest = sha256(repr((acts_on, strength, _described(change))).encode()).hexdigest()[:4]
        about = (
            (change.__doc__ or "Your own augmentation.").strip().splitlines()[0].replace("{", "{{").replace("}", "}}")
        )
        _own[name] = (f"{name}@{digest}", Augmentation(change, acts_on, strength, about))
        return change

    return register


def _described(part: object, callers: tuple[FunctionType, ...] = ()) -> object:
    """Without any place in a file or in memory."""
    if (
        isinstance(part, FunctionType)
        and part not in callers
        and all(part.__globals__ is one.__globals__ for one in callers)
    ):
        names = inspect.getclosurevars(part)
        named = (
            part.__code__,
            part.__defaults__,
            *(part.__kwdefaults__ or {}).values(),
            *names.nonlocals.values(),
            *names.globals.values(),
        )
        return _described(named, (*callers, part))
    if isinstance(part, CodeType):
        return part.co_code, part.co_names, _described(part.co_consts)
    if isinstance(part, tuple):
        return [_described(inner, callers) for inner in part]
    return part if isinstance(part, int | float | str) else None


@cache
def _run_own_file() -> None:
    """The way for an augmentation to reach the command line and the dashboard's workers."""
    if path := os.environ.get("TAILSCOPE_AUGMENTATIONS"):
        try:
            runpy.run_path(path)
        except Exception as error:
            raise TailscopeError(f"Cannot run {path}, which TAILSCOPE_AUGMENTATIONS names: {error}") from error


def own_augmentations() -> dict[str, Augmentation]:
    _run_own_file()
    return dict(_own.values())


def all_augmentations() -> dict[str, Augmentation]:
    return BUILT_IN | own_augmentations()


def full_name(name: str) -> str:
    _run_own_file()
    return _own[name][0] if name in _own else name
