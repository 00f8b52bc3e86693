"""Why not, what if, and can it be trusted: questions that score a stored run again, in the user's own ids."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from pydantic import BaseModel

from recsys_core.datasets.describing import describe_items
from recsys_core.datasets.interactions import Edit, row_items
from recsys_core.errors import TailscopeError
from recsys_core.evaluation.intervals import paired_test, share_interval
from recsys_core.evaluation.metrics import check_k
from recsys_core.explanations import fidelity
from recsys_core.explanations.what_if import Scenario
from recsys_core.explanations.why import attribute
from recsys_core.progress import Progress, silent
from recsys_core.text import count, listed, percent
from recsys_core.workspace.explaining import Explanation, explain
from recsys_core.workspace.findings import show_p
from recsys_core.workspace.run import Run

FIDELITY_FILE = "fidelity.safetensors"


class WhyNot(BaseModel):
    sentence: str
    rank: int | None = None
    """In the whole catalogue. None if the item cannot be recommended to this user."""
    gap: float | None = None
    """How far its score is below that of the list's last item."""
    explanation: Explanation | None = None


class Removal(BaseModel):
    sentence: str
    items: list[str] = []
    """History items without which the item leaves the list. Empty if none were found."""
    rank: int | None = None
    """Its rank without them, from scoring again. None if it then has no score."""


def _scenario(run: Run, user: object) -> Scenario:
    index, model = None if user is None else run.dataset.user_with_history(user), run.model()
    if index is not None and index >= model.data.n_users:
        raise TailscopeError(f"{run.label} was fitted before it could see this user, who gets the most popular items.")
    return Scenario(model, run.dataset.test, index, run.info.penalty)


def _known_items(run: Run, ids: Sequence[object]) -> list[int]:
    items = [run.dataset.index("item", id) for id in dict.fromkeys(ids)]
    if unseen := [item for item in items if item >= run.model().data.n_items]:
        raise TailscopeError(f"{run.label} has never seen {listed(run.dataset.titles.iloc[unseen])}.")
    return items


def why_not(run: Run, user: object, item: object, k: int) -> WhyNot:
    check_k(k)
    scenario, index, stage = _scenario(run, user), run.dataset.index("item", item), run.dataset.test
    title, row = run.dataset.titles.iloc[index], run.dataset.user_with_history(user)
    if index in row_items(stage.excluded, row):
        return WhyNot(sentence=f"This user already has {title}, and known items are never recommended.")
    if index >= run.model().data.n_items:
        return WhyNot(sentence=f"Nobody had {title} when {run.label} was fitted, so it has no score.")
    if not stage.candidates[index]:
        return WhyNot(sentence=f"{title} is not available, by the rules that this dataset was added with.")
    scores = scenario.scores([Edit()])
    rank, order = scenario.ranks(scores, index)[0], scenario.order(scores[0])
    if np.isinf(rank):
        return WhyNot(sentence=f"{run.label} does not reach {title} from this user's history, so it has no score.")
    explanation, gap = explain(run, row, index), float(scores[0, order[:k][-1]] - scores[0, index])
    if rank <= k:
        return WhyNot(
            sentence=f"{title} is in the list, at place {rank:.0f}.", rank=int(rank), gap=0, explanation=explanation
        )
    sentence = (
        f"{title} is at place {rank:,.0f} of {len(order):,}, with a score of {explanation.score:.3g}: {gap:.2g} "
        f"short of place {k}."
    )
    against = [part.title for part in explanation.contributions[::-1][:3] if part.value < 0]
    if against and explanation.kind != "similarity":
        sentence += f" Of the history, most against it: {listed(against)}."
    if run.info.penalty:
        offsets = scenario.offsets[[index, order[:k][-1]]]
        sentence += f" Against that item, the popularity penalty moves it by {offsets[0] - offsets[1]:+.2g}."
    return WhyNot(sentence=sentence, rank=int(rank), gap=gap, explanation=explanation)


def what_if(run: Run, user: object, remove: Sequence[object], add: Sequence[object], k: int) -> pd.DataFrame:
    check_k(k)
    scenario = _scenario(run, user)
    if user is None and not add:
        raise TailscopeError("A new user needs at least one item.")
    removed = [run.dataset.index("item", id) for id in remove]
    history = np.zeros(0) if scenario.user is None else row_items(scenario.model.data.matrix, scenario.user)
    if strangers := [item for item in removed if item not in history]:
        raise TailscopeError(
            f"{listed(run.dataset.titles.iloc[strangers])} cannot be removed: it is not in the history that "
            f"{run.label} knows."
        )
    scores = scenario.scores([Edit(), Edit(removed, _known_items(run, add))])
    before, after = map(scenario.order, scores)
    before = before[: 0 if user is None else None]
    items = np.append(after[:k], np.setdiff1d(before[:k], after[:k], assume_unique=True))
    ranks = {
        name: pd.Series(np.arange(1, len(order) + 1), order, dtype="Int64").reindex(items).array
        for name, order in (("rank", after), ("was", before))
    }
    return describe_items(run.dataset, items).assign(
        **ranks, score=np.where(np.isfinite(scores[1, items]), scores[1, items], np.nan)
    )


def smallest_removal(run: Run, user: object, item: object, k: int) -> Removal:
    check_k(k)
    scenario, (index,), dataset = _scenario(run, user), _known_items(run, [item]), run.dataset
    title = dataset.titles.iloc[index]
    if scenario.ranks_without(index, [[]])[0] > k:
        return Removal(sentence=f"{title} is not among the {k} items that {run.label} scores highest for this user.")
    attribution = attribute(run.model(), dataset.user_with_history(user), index)
    if attribution is None or not len(attribution.items):
        return Removal(sentence=f"{run.label} does not read the history, so no removal changes its list.")
    found = scenario.smallest_removal(index, attribution.items, k)
    if found is None:
        return Removal(sentence=f"{title} stays in the top {k} even without the history items that speak for it most.")
    removed, rank = found
    fate = f"falls to place {rank:,.0f}" if np.isfinite(rank) else "has no score at all"
    return Removal(
        sentence=f"Without {listed(dataset.titles.iloc[removed], most=6)}, {title} {fate}. That was checked by "
        "scoring again.",
        items=dataset.items["id"].iloc[removed].tolist(),
        rank=int(rank) if np.isfinite(rank) else None,
    )


def flips(run: Run, progress: Progress = silent) -> np.ndarray:
    """The first call does the work."""
    measure = partial(fidelity.deletion_flips, stage=run.dataset.test, penalty=run.info.penalty, progress=progress)
    return run.derived(FIDELITY_FILE, lambda: {"flips": measure(run.model())})["flips"]


def deletion_table(run: Run) -> pd.DataFrame:
    rows = [
        (choice, size, *share_interval(flips(run)[:, row, column]), len(flips(run)))
        for row, choice in enumerate(fidelity.CHOICES)
        for column, size in enumerate(fidelity.SIZES)
        if choice != "Most recent" or run.dataset.info.clock
    ]
    return pd.DataFrame(rows, columns=["deleted", "items", "value", "low", "high", "users"])


def deletion_sentence(run: Run, size: int = 3) -> str:
    if len(flips(run)) < 2:
        return f"Too few users have more than {max(fidelity.SIZES)} items and a list that {run.label} can explain."
    cited, random = flips(run)[:, :2, fidelity.SIZES.index(size)].T
    difference, p = paired_test(cited, random)
    verdict = (
        f"The explanations do better than chance ({show_p(p)})."
        if p < 0.05 and difference.value > 0
        else "The explanations are not clearly better than chance."
    )
    return (
        f"In {run.label}, deleting the {size} cited items drops the recommendation for {percent(cited.mean())} of "
        f"{count(len(cited), 'user')}, and deleting {size} at random for {percent(random.mean())}. {verdict}"
    )
