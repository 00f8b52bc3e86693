"""The preview of an augmentation, in titles and by bucket. It sees the training part alone."""

import numpy as np
from pydantic import BaseModel

from recsys_core.datasets.dataset import Dataset
from recsys_core.errors import TailscopeError
from recsys_core.evaluation.buckets import TAIL_EDGE, Buckets
from recsys_core.text import count, listed, percent


class Effect(BaseModel):
    measure: str
    bucket: str
    value: float


class AugmentationPreview(BaseModel):
    before: list[tuple[int, str]]
    after: list[tuple[int, str]]
    """Items as a number and a title, in the order of the sequence or of nearness to the user's vector."""
    edges: list[tuple[str, tuple[int, str], str]]
    """A user's id, an item, and "kept", "removed" or "added"."""
    vectors: list[list[float]]
    effects: list[Effect]
    sentence: str


def preview_augmentation(
    dataset: Dataset, name: str, user: str, strength: float | None = None, seed: int = 0, tail_edge: int = TAIL_EDGE
) -> AugmentationPreview:
    from recsys_core.self_supervision.augmentations.catalogue import all_augmentations, full_name
    from recsys_core.self_supervision.preview import preview

    data, row, known = dataset.validation.history, dataset.index("user", user), all_augmentations()
    if (augmentation := known.get(full_name(name))) is None:
        raise TailscopeError(f"No augmentation called {name!r} is registered. Choose {listed(known, 'or')}.")
    if row >= data.n_users:
        raise TailscopeError(
            f"The user {user} has nothing in the training part, which is all that an augmentation sees."
        )
    made = preview(data, augmentation, augmentation.strength if strength is None else strength, row, seed)
    buckets, in_tail = Buckets.equal(data.popularity), data.popularity < tail_edge
    bucket_of, effects, contrasts = buckets.of(data.popularity), [], []
    for measure, (part, whole) in made.effects.items():
        if part.sum() > 1e-4 * whole.sum():
            shares = np.bincount(bucket_of, part) / np.bincount(bucket_of, whole).clip(1e-12)
            effects += [
                Effect(measure=measure, bucket=label, value=value)
                for label, value in zip(buckets.labels, shares, strict=False)
            ]
            sides = {"in the tail": in_tail, "elsewhere": ~in_tail}
            figures = [
                f"{percent(part[side].sum() / whole[side].sum())} {where}"
                for where, side in sides.items()
                if whole[side].any()
            ]
            contrasts.append(f"{measure}: {listed(figures)}.")

    def titled(item: int) -> tuple[int, str]:
        return item, "[mask]" if item < 0 else dataset.titles.iloc[item]

    return AugmentationPreview(
        before=list(map(titled, made.before)),
        after=list(map(titled, made.after)),
        edges=[(dataset.users["id"].iloc[who], titled(item), state) for who, item, state in made.edges],
        vectors=made.vectors,
        effects=effects,
        sentence=" ".join([*contrasts, f"The tail is the items with fewer than {count(tail_edge, 'user')}."])
        if contrasts
        else "This draw changes nothing.",
    )
