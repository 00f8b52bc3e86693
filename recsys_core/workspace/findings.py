"""Results as sentences. None names a winner that a paired test does not support."""

import pandas as pd

from recsys_core.datasets import describing
from recsys_core.datasets.dataset import Dataset
from recsys_core.evaluation.buckets import NEVER_SEEN, Buckets
from recsys_core.evaluation.metrics import METRIC_NAMES
from recsys_core.evaluation.tables import BETTER, ENOUGH_HITS, ENOUGH_USERS, WORSE
from recsys_core.text import count, listed, percent
from recsys_core.workspace.comparison import OVERALL, Breakdown, Comparison
from recsys_core.workspace.run_files import RunInfo, best_trial


def concentration(dataset: Dataset, tail_edge: int) -> str:
    popularity = dataset.test.history.popularity
    in_tail = popularity < tail_edge
    return (
        f"The most popular tenth of the items has {percent(describing.head_share(dataset, 0.1))} of the interactions. "
        f"The tail, items with fewer than {count(tail_edge, 'user')}, is {percent(in_tail.mean())} of the "
        "catalogue and "
        f"has {percent(popularity[in_tail].sum() / popularity.sum())}."
    )


def measure_name(comparison: Comparison) -> str:
    return f"{METRIC_NAMES[comparison.metric]}@{comparison.k}"


def _leader(breakdown: Breakdown, measure: str, place: str) -> str:
    """For a breakdown with one bucket."""
    table = breakdown.table.sort_values("value", ascending=False)
    best = table.iloc[0]
    if not best["targets"]:
        return f"No test item lies {place}."
    if (most := table["hits"].max()) < ENOUGH_HITS:
        hits = f"more than {count(most, 'hit')}" if most else "a hit"
        return (
            f"The models hardly reach the items {place}: none has {hits} among "
            f"{count(best['targets'], 'test item')}, which is too few to name a winner."
        )
    if best["n"] < ENOUGH_USERS:
        return f"With {count(best['n'], 'user')} to evaluate {place}, there are too few to name a winner."
    opening = f"{best['run']} has the highest {measure} {place}, {best['value']:.4f}"
    if len(table) == 1:
        return f"{opening}."
    versus = breakdown.against(best["run"]).sort_values("value", ascending=False)
    level = versus["run"][versus["verdict"] != WORSE]
    if level.empty:
        return f"{opening}, and its lead over every other run is real."
    return f"{opening}, but is not clearly ahead of {listed(level, 'or', most=4)}."


def best_overall(comparison: Comparison) -> str:
    return _leader(comparison.overall, measure_name(comparison), "in the whole catalogue").replace(
        " in the whole catalogue,", ","
    )


def best_in_tail(comparison: Comparison) -> str:
    return _leader(comparison.in_tail(), measure_name(comparison), "in the tail")


def tail_gap(comparison: Comparison) -> str:
    """How far apart head and tail are for the most accurate run, by item recall."""
    best, buckets = comparison.ranked_runs()[0].label, Buckets.at([max(comparison.tail_edge, 2)])
    head, tail = (comparison.by_popularity(buckets, 2).samples[best][label] for label in buckets.labels[:2])
    if not (head.targets and tail.targets):
        return ""
    return (
        f"{best}, the most accurate run, reaches {percent(head.estimate.value)} of a head item's test users in its top "
        f"{comparison.k}, and {percent(tail.estimate.value)} of a tail item's."
    )


def gain_over_baseline(comparison: Comparison) -> str:
    baseline, board = comparison.baseline, comparison.leaderboard()
    others = board[~board["run"].isin([run.label for run in comparison.runs if run.is_baseline])]
    if baseline is None or others.empty:
        return ""
    best = others.iloc[int((others["verdict"] == BETTER).argmax())]
    which = "the baseline" if sum(run.is_baseline for run in comparison.runs) == 1 else "the strongest baseline"
    if best["verdict"] != BETTER:
        return f"No model is clearly better than {baseline.label}, {which}."
    margin = f" by {percent(best['gain'])}" if best["gain"] > 0 else ""
    return f"{best['run']} beats {baseline.label}, {which},{margin}, and that gap is real ({show_p(best['p'])})."


def short_lists(comparison: Comparison) -> str:
    notes = {run.label: comparison.short_list_note(run) for run in comparison.runs}
    return " ".join(f"{label} is at a disadvantage: {note}." for label, note in notes.items() if note)


def tuning_finding(info: RunInfo) -> str:
    first, best = info.trials[0], best_trial(info.trials)
    where = " in the tail" if info.tuning and info.tuning.target == "tail" else ""
    pruned = sum(trial.state == "pruned" for trial in info.trials)
    opening = f"In {count(len(info.trials), 'trial')}{f', {pruned} of them stopped early,' if pruned else ''}"
    if best is first:
        return f"{opening} nothing beat the starting settings' validation NDCG@20{where} of {first.value:.4f}."
    found = ", ".join(
        f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in best.settings.items()
    )
    return f"{opening} validation NDCG@20{where} rose from {first.value:.4f} to {best.value:.4f}, with {found}."


def show_p(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def unreached_buckets(breakdown: Breakdown) -> str:
    rows = breakdown.table[(breakdown.table["targets"] > 0) & (breakdown.table["bucket"] != NEVER_SEEN)]
    most_hits = rows.groupby("bucket", sort=False)["hits"].max()
    if few := list(most_hits.index[most_hits < ENOUGH_HITS]):
        return (
            f"The models hardly reach items with {listed(few, 'or')} users: none has {ENOUGH_HITS} hits there, "
            "so no winner can be named."
        )
    return ""


def effects(differences: pd.DataFrame, reference: str) -> list[str]:
    """For each run of a table of paired differences, where it differs from `reference`."""
    sentences = []
    for run, rows in differences.groupby("run", sort=False):
        parts = []
        for verdict in (BETTER, WORSE):
            buckets = list(rows["bucket"][rows["verdict"] == verdict])
            popular = [bucket for bucket in buckets if bucket != OVERALL]
            places = ["overall"] * (OVERALL in buckets) + [f"on items with {listed(popular)} users"] * bool(popular)
            parts += [f"{verdict} {listed(places)}"] * bool(places)
        nowhere = f"{run} is not clearly different from {reference} anywhere."
        sentences.append(f"Against {reference}, {run} is {', and '.join(parts)}." if parts else nowhere)
    return sentences


def _where(buckets: list[str]) -> str:
    named = [bucket for bucket in buckets if bucket != OVERALL]
    inside = f"in the bucket{'s' * (len(named) > 1)} {listed(named)}"
    return listed(["overall"] * (OVERALL in buckets) + [inside] * bool(named))


def gain_summary(gains: pd.DataFrame) -> str:
    """For a table of changes from the backbone: the best overall, and every change that a test supports."""
    first = gains[gains["bucket"] == gains["bucket"].iloc[0]].dropna(subset="gain")
    sentences = []
    if len(first) and first["bucket"].iloc[0] == OVERALL:
        best = first.loc[first["gain"].idxmax()]
        sentences.append(f"Overall, the best against the backbone is “{best['run']}”, at {best['gain']:+.1%}.")
    for verdict in (BETTER, WORSE):
        buckets_of: dict[str, list[str]] = {}
        for bucket, runs in gains[gains["verdict"] == verdict].groupby("bucket", sort=False)["run"]:
            who = "all of them" if len(runs) == gains["run"].nunique() else listed(runs)
            buckets_of.setdefault(who, []).append(bucket)
        sentences += [f"Clearly {verdict} {_where(buckets)}: {who}." for who, buckets in buckets_of.items()]
    if not gains["verdict"].isin([BETTER, WORSE]).any():
        sentences.append("No change is beyond chance.")
    return " ".join(sentences)
