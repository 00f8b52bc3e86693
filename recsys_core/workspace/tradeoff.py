"""How much tail several runs can buy, and at what price. Choices are made on validation, and shown on the test part."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np
import pandas as pd

from recsys_core.datasets.describing import describe_items
from recsys_core.datasets.interactions import row_items
from recsys_core.errors import TailscopeError
from recsys_core.evaluation.buckets import TAIL_EDGE
from recsys_core.evaluation.exposure import evenly_spaced
from recsys_core.evaluation.tradeoff import OVERALL_RECALL, TAIL_RECALL, recall_samples, recalls_of
from recsys_core.progress import Progress, silent
from recsys_core.text import percent
from recsys_core.workspace.comparison import Breakdown, Comparison
from recsys_core.workspace.reranking import SHOWN_USERS, TRACED_USERS, is_sampled, trace_tradeoff, traced_stages
from recsys_core.workspace.run import Run

CHOSEN, START = "Chosen", "Start"


def _file(run: Run) -> str:
    return f"tradeoff{'-sample' * is_sampled(run.dataset)}.safetensors"


def is_traced(run: Run) -> bool:
    return (run.folder / _file(run)).exists()


def traced(run: Run, progress: Progress = silent) -> dict[str, np.ndarray]:
    """The first call scores the whole catalogue again, in both stages."""
    return run.derived(_file(run), partial(trace_tradeoff, run, progress))


def _points(run: Run, tail_edge: int) -> pd.DataFrame:
    arrays, dataset = traced(run), run.dataset
    table = pd.DataFrame({"blend": arrays["blend"], "penalty": arrays["penalty"]}).rename_axis("point").reset_index()
    for prefix, (name, stage) in zip(("validation_", ""), traced_stages(dataset).items(), strict=True):
        recalls = [
            recalls_of(stage, stage.target_users, stage.targets.indices, ranks, tail_edge) for ranks in arrays[name]
        ]
        table[[f"{prefix}overall", f"{prefix}tail"]] = recalls
    places = arrays["places"]
    table["tail_share"] = places[:, dataset.test.popularity < tail_edge].sum(axis=1) / places.sum(axis=1).clip(1)
    table["coverage"] = (places > 0).sum(axis=1) / dataset.test.candidates.sum()
    return table


def _curves(run: Run, points: pd.DataFrame) -> dict[str, pd.DataFrame]:
    if points["blend"].isna().all():
        return {f"{run.label} + penalty": points}
    return {
        f"{run.label}: base + penalty": points[points["blend"] == 0],
        f"{run.label}: blend": points[points["penalty"] == 0],
        f"{run.label}: blend + penalty": points[points["blend"] == run.info.settings["blend"]],
    }


class TradeOff:
    def __init__(self, runs: Sequence[Run], tail_edge: int = TAIL_EDGE) -> None:
        self.dataset, self.tail_edge = Comparison(runs).dataset, tail_edge
        self.runs = {run.label: run for run in runs}
        self.stage = traced_stages(self.dataset)["test"]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each `run`, `method`, `blend` and `penalty`: `overall` and `tail` recall at 50 on the test part and
        on validation, with the `tail_share` and `coverage` of the test lists."""
        curves = [
            rows.assign(run=label, method=method)
            for label, run in self.runs.items()
            for method, rows in _curves(
                run, run.remember(("points", self.tail_edge), partial(_points, run, self.tail_edge))
            ).items()
        ]
        return pd.concat(curves, ignore_index=True)

    @cached_property
    def starts(self) -> dict[str, pd.Series]:
        """Each run with no penalty and no blend, the most accurate on validation first."""
        plain = self.table[(self.table["penalty"] == 0) & ~(self.table["blend"] > 0)].drop_duplicates("run")
        rows = plain.sort_values("validation_overall", ascending=False, kind="stable").iterrows()
        return {row["run"] + "'s base" * (row["blend"] == 0): row for _, row in rows}

    def _start(self, start: str | None) -> pd.Series:
        if start is not None and start not in self.starts:
            raise TailscopeError(f"The start must be one of {', '.join(self.starts)}.")
        return self.starts[start or next(iter(self.starts))]

    def within(self, budget: float, start: str | None = None) -> pd.DataFrame:
        """Each method's point of most validation tail recall that loses at most `budget` overall. The best is first."""
        allowed = self.table[
            self.table["validation_overall"] >= (1 - budget) * self._start(start)["validation_overall"]
        ]
        return allowed.sort_values(["validation_tail", "validation_overall"], ascending=False).drop_duplicates("method")

    def test(self, point: pd.Series, start: str | None = None) -> Breakdown:
        """Both recalls on the test part, for the start and for a row of the table."""
        rows = {START: self._start(start), CHOSEN: point}
        return Breakdown(
            {name: recall_samples(self.stage, self._array(row, "test"), self.tail_edge) for name, row in rows.items()}
        )

    def sentence(self, point: pd.Series, start: str | None = None) -> str:
        changes, parts = self.test(point, start).against(START).set_index("bucket"), []
        for name in (TAIL_RECALL, OVERALL_RECALL):
            row = changes.loc[name].fillna(0)
            relative = f"{row['value'] / row['reference']:+.1%}, " if row["reference"] > 0 else ""
            parts.append(
                f"{name[0].lower()}{name[1:]} goes from {row['reference']:.4f} to "
                f"{row['reference'] + row['value']:.4f} ({relative}{row['verdict']})"
            )
        return (
            f"On validation the best is {point['method']}, at {describe_point(point)}. On the test part "
            f"{parts[0]}, and {parts[1]}. "
            f"The tail's share of the lists goes from {percent(self._start(start)['tail_share'])} to "
            f"{percent(point['tail_share'])}."
            + f" These figures are from a fixed sample of up to {TRACED_USERS:,} users."
            * is_sampled(self.dataset)
        )

    def changed_lists(self, point: pd.Series, start: str | None = None) -> dict[str, pd.DataFrame]:
        """For a sample of users, the `change`s in their top 50. Those who gain the most tail hits come first."""
        stage, changes = self.stage, []
        users = stage.evaluated_users[evenly_spaced(len(stage.evaluated_users), SHOWN_USERS)]
        for user, old, new in zip(
            users, self._array(self._start(start), "lists"), self._array(point, "lists"), strict=True
        ):
            entered, targets = np.setdiff1d(new, old), row_items(stage.targets, user)
            won = np.intersect1d(entered, targets)
            changes += [((stage.popularity[won] < self.tail_edge).sum(), len(entered), user, old, new)] * bool(
                len(entered)
            )
        changes.sort(key=lambda change: change[:2], reverse=True)
        return {
            self.dataset.users["id"].iloc[user]: self._differences(user, old, new)
            for *_, user, old, new in changes[:10]
        }

    def _differences(self, user: int, old: np.ndarray, new: np.ndarray) -> pd.DataFrame:
        parts = []
        for change, held, other in (("enters", new, old), ("leaves", old, new)):
            places = np.flatnonzero(~np.isin(held, other) & (held >= 0))
            hits = np.isin(held[places], row_items(self.dataset.test.targets, user))
            parts.append(describe_items(self.dataset, held[places]).assign(change=change, rank=places + 1, hit=hits))
        return pd.concat(parts, ignore_index=True)

    def _array(self, point: pd.Series, name: str) -> np.ndarray:
        return traced(self.runs[point["run"]])[name][point["point"]]


def describe_point(point: pd.Series) -> str:
    blend = f"blend {point['blend']:.2g} and " if point["blend"] >= 0 else ""
    return f"{blend}penalty {point['penalty']:.3g}"
