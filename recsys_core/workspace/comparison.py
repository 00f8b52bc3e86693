"""Runs of one dataset side by side. Every table here is what a page draws."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations

import numpy as np
import pandas as pd

from recsys_core.datasets.describing import group_shares
from recsys_core.errors import TailscopeError
from recsys_core.evaluation import exposure, protocols, tables
from recsys_core.evaluation.buckets import TAIL_EDGE, Buckets
from recsys_core.evaluation.intervals import Estimate
from recsys_core.evaluation.metrics import METRIC_NAMES, check_k, per_owner
from recsys_core.evaluation.protocols import Sample
from recsys_core.evaluation.reach import Reach, cold_sample
from recsys_core.evaluation.tables import Samples
from recsys_core.parallel import spread
from recsys_core.workspace.run import Run
from recsys_core.workspace.run_files import default_buckets

OVERALL = "Overall"
_MOST_SEGMENTS = 8
_OVERLAP_USERS = 1_000


@dataclass(frozen=True)
class Breakdown:
    """Accuracy of several runs in several buckets."""

    samples: Samples

    @cached_property
    def table(self) -> pd.DataFrame:
        """`run`, `bucket`, `value`, its 95% interval `low` to `high`, `hits`, `targets` and `n`."""
        return tables.estimates(self.samples)

    def against(self, reference: str) -> pd.DataFrame:
        """Paired differences from the run with this label, with Holm-corrected `p` and a `verdict`."""
        if reference not in self.samples:
            raise TailscopeError(f"No run in this comparison is called {reference!r}.")
        return tables.differences(self.samples, reference)

    def only(self, bucket: str) -> "Breakdown":
        return Breakdown({run: {bucket: by_bucket[bucket]} for run, by_bucket in self.samples.items()})


class Comparison:
    def __init__(self, runs: Sequence[Run], k: int = 20, metric: str = "ndcg", tail_edge: int = TAIL_EDGE) -> None:
        check_k(k)
        if len({run.folder.parent for run in runs}) != 1:
            raise TailscopeError("A comparison needs at least one run, and all from one dataset.")
        if len({run.refit for run in runs if run.info.origin != "imported"}) > 1:
            raise TailscopeError("Runs with and without a refit know different histories, so they cannot be compared.")
        self.runs, self.k, self.metric, self.tail_edge = list(runs), k, metric, tail_edge
        self.dataset = runs[0].dataset
        self.stage = self.dataset.test
        if metric == "revenue_recall" and not self.dataset.has_prices:
            raise TailscopeError("Revenue recall needs a column of prices.")

    @cached_property
    def reach(self) -> Reach:
        return Reach.of(self.stage)

    @cached_property
    def overall(self) -> Breakdown:
        return self.overall_by(self.metric)

    def overall_by(self, metric: str) -> Breakdown:
        def samples(run: Run) -> dict[str, Sample]:
            return {OVERALL: protocols.overall(self.stage, run.ranks, metric, self.k)}

        return self._breakdown(self.runs, (OVERALL, metric), samples)

    def _breakdown(self, runs: list[Run], view: Hashable, samples: Callable[[Run], dict[str, Sample]]) -> Breakdown:
        return Breakdown({run.label: run.remember((view, self.k), partial(samples, run)) for run in runs})

    def cold_users(self, metric: str | None = None) -> Estimate:
        """Accuracy of the fallback, which every run shares, on test users without a history."""
        return cold_sample(self.stage, metric or self.metric, self.k).estimate

    @cached_property
    def baseline(self) -> Run | None:
        """The strongest of popularity, trending and buy-again: what gains are stated over."""
        values = self.overall.table.set_index("run")["value"]
        return max((run for run in self.runs if run.is_baseline), key=lambda run: values[run.label], default=None)

    def leaderboard(self) -> pd.DataFrame:
        board = self.overall.table.drop(columns="bucket").set_index("run")
        board["seconds"] = [run.info.seconds for run in self.runs]
        board["rmse"] = [run.info.rmse for run in self.runs]
        board["note"] = [self.short_list_note(run) for run in self.runs]
        if self.baseline:
            versus = self.overall.against(self.baseline.label).set_index("run")
            board["gain"] = versus["value"] / versus["reference"].where(versus["reference"] > 0)
            board["p"], board["verdict"] = versus["p"], versus["verdict"]
        return board.sort_values("value", ascending=False).reset_index()

    def ranked_runs(self) -> list[Run]:
        values = self.overall.table["value"].fillna(0).to_numpy()
        return [self.runs[n] for n in np.argsort(-values, kind="stable")]

    def all_metrics(self, metrics: list[str]) -> pd.DataFrame:
        """Each figure with its interval, as text."""
        table = pd.DataFrame({"Run": [run.label for run in self.runs]})
        for metric in metrics:
            rows = self.overall_by(metric).table.itertuples()
            table[METRIC_NAMES[metric]] = [f"{row.value:.3f} ({row.low:.3f}–{row.high:.3f})" for row in rows]
        return table

    def with_overall(self, breakdown: Breakdown, protocol: int) -> Breakdown:
        """With the overall figure first, under those protocols that have one on the same scale."""
        if protocol in (2, 3):
            return breakdown
        overall = self.overall_by(self.metric if protocol == 1 else "recall").samples
        return Breakdown({run: overall[run] | by_bucket for run, by_bucket in breakdown.samples.items()})

    def short_list_note(self, run: Run) -> str:
        return f"its lists hold {run.info.length} items, fewer than K" if run.info.length < self.k else ""

    def by_popularity(self, buckets: Buckets | None = None, protocol: int = 1) -> Breakdown:
        """Protocol 3 leaves out runs that cannot score again, and may take a moment for the others."""
        buckets = buckets or default_buckets(self.dataset)

        def samples(run: Run) -> dict[str, Sample]:
            ranks = run.within_ranks(buckets) if protocol == 3 else run.ranks
            return protocols.by_item_bucket(self.stage, ranks, buckets, protocol, self.metric, self.k)

        able = [run for run in self.runs if protocol != 3 or run.can_score or run.has_within_ranks(buckets)]
        return self._breakdown(able, (buckets, protocol, self.metric), samples)

    def hit_counts(self, breakdown: Breakdown, buckets: Buckets) -> pd.DataFrame:
        """A column for each bucket that has items: its size, its test items, and then each `run`'s hits."""
        shares = group_shares(self.dataset, buckets.of(self.stage.popularity), buckets.labels).set_index("bucket")
        rows = {"Items in the bucket": shares["items"], "Test items to find": shares["targets"]}
        rows |= {run: [samples[label].hits for label in shares.index] for run, samples in breakdown.samples.items()}
        return pd.DataFrame(rows, shares.index).T.reset_index(names="run")

    def in_tail(self) -> Breakdown:
        """Protocol 1 for the known items with fewer users than the tail's edge."""
        buckets = Buckets.at([max(self.tail_edge, 2)])
        return self.by_popularity(buckets).only(buckets.labels[1])

    def by_activity(self, buckets: Buckets | None = None) -> Breakdown:
        activity = self.stage.history.activity
        buckets = buckets or Buckets.equal(activity[self.stage.evaluated_users], rule="items")
        return self._by_user_group(buckets.of(activity), buckets.labels[:-1])

    def by_segment(self, segment: str) -> Breakdown:
        if segment not in self.dataset.segments:
            raise TailscopeError(f"The users of {self.dataset.name} have no segment called {segment!r}.")
        values = self.dataset.users[f"segment:{segment}"]
        largest = values.iloc[self.stage.evaluated_users].value_counts().index[:_MOST_SEGMENTS]
        groups = largest.get_indexer(values)
        has_others = (groups[self.stage.evaluated_users] < 0).any()
        return self._by_user_group(
            np.where(groups < 0, len(largest), groups), [*largest, *["(all others)"] * int(has_others)]
        )

    def _by_user_group(self, group_of_user: np.ndarray, labels: list[str]) -> Breakdown:
        groups = protocols.user_groups(self.stage, group_of_user, labels)

        def samples(run: Run) -> dict[str, Sample]:
            return {label: group.sample(run.ranks, self.metric, self.k) for label, group in groups.items()}

        return Breakdown({run.label: samples(run) for run in self.runs})

    def beyond_accuracy(self) -> pd.DataFrame:
        """`run`, `measure`, `value`, `low` and `high`."""
        rows = [
            (label, name, *value) for label, found in self._exposures.items() for name, value in found.metrics.items()
        ]
        return pd.DataFrame(rows, columns=["run", "measure", "value", "low", "high"])

    @cached_property
    def _exposures(self) -> dict[str, exposure.Exposure]:
        return dict(spread(lambda run: (run.label, run.exposure(self.k, self.tail_edge)), self.runs))

    def places_by_bucket(self, buckets: Buckets) -> pd.DataFrame:
        """The share of each bucket in the test items, and then in each run's list places."""
        bucket_of = buckets.of(self.stage.popularity)
        places = {"(test items)": exposure.exposure_counts(self.stage.targets.indices, len(bucket_of))}
        places |= {label: found.places for label, found in self._exposures.items()}
        shares = {
            label: np.bincount(bucket_of, counts, len(buckets.labels)) / max(counts.sum(), 1)
            for label, counts in places.items()
        }
        return pd.DataFrame.from_dict(shares, orient="index", columns=buckets.labels)

    def overlap(self) -> pd.DataFrame:
        """Runs x runs: the mean share of a user's list that both hold, on up to 1,000 users."""
        users = self.stage.evaluated_users[exposure.evenly_spaced(len(self.stage.evaluated_users), _OVERLAP_USERS)]
        lists = {run.label: run.read_lists("items", users, self.k) for run in self.runs}
        table = pd.DataFrame(np.nan, index=list(lists), columns=list(lists))
        for first, second in combinations(lists, 2):
            shared = exposure.overlap(lists[first], lists[second], len(self.dataset.items))
            table.loc[first, second] = table.loc[second, first] = np.nan_to_num(shared).mean()
        return table

    def differing_users(self, first: Run, second: Run, most: int = 20) -> pd.DataFrame:
        """The users whose accuracy differs most between two runs, in either direction."""
        users, owner, revenue = self.stage.evaluated_users, self.stage.target_users, self.stage.targets.data
        values = [
            np.nan_to_num(per_owner(self.metric, owner, run.ranks, self.k, revenue)[users]) for run in (first, second)
        ]
        top = np.argsort(-np.abs(values[0] - values[1]), kind="stable")[:most]
        lists = [run.read_lists("items", users[top], self.k) for run in (first, second)]
        return pd.DataFrame({
            "user": self.dataset.users["id"].array[users[top]],
            "history": self.stage.history.activity[users[top]],
            "first": values[0][top],
            "second": values[1][top],
            "difference": (values[0] - values[1])[top],
            "overlap": exposure.overlap(lists[0], lists[1], len(self.dataset.items)),
        })  # fmt: skip
