"""One run's results as plain data, for the command line and for Python."""

from typing import Any

import numpy as np

from recsys_core.datasets.describing import group_shares
from recsys_core.evaluation.metrics import METRIC_NAMES
from recsys_core.workspace.comparison import Comparison
from recsys_core.workspace.run import Run, runs_in
from recsys_core.workspace.run_files import default_buckets


def available_metrics(has_prices: bool) -> list[str]:
    return [metric for metric in METRIC_NAMES if has_prices or metric != "revenue_recall"]


def summarise(run: Run, k: int) -> dict[str, Any]:
    """None stands for "no data"."""
    alone = Comparison([run], k)
    reach, metrics = alone.reach, available_metrics(run.dataset.has_prices)
    overall = {metric: alone.overall_by(metric).table.iloc[0] for metric in metrics}
    beyond = alone.beyond_accuracy().set_index("measure")
    evaluated = alone.stage.evaluated_users
    summary = {
        "run": run.id,
        "label": run.label,
        "dataset": run.info.dataset,
        "k": k,
        "warnings": reach.warnings + [f"Of this run, {note}." for note in [alone.short_list_note(run)] if note],
        **{metric: row["value"] for metric, row in overall.items()},
        **beyond["value"].to_dict(),
        "intervals": {name: [row["low"], row["high"]] for name, row in [*overall.items(), *beyond.iterrows()]},
        "rmse": run.info.rmse,
        "notes": run.info.notes,
        "users": reach.evaluated_users,
        "users_without_test_items": reach.idle_users,
        "users_with_fallback": int(
            (run.read_lists("own")[evaluated] < (run.evaluated_lists(k) >= 0).sum(axis=1)).sum()
        ),
        "users_covered": reach.covered,
        "best_recall": reach.best_recall,
        "cold_users": {
            "users": reach.cold_users,
            **{metric: alone.cold_users(metric).value for metric in ("recall", "ndcg")},
        },
        "buckets": _buckets(run, k),
        "baselines": _baselines(run, k),
    }
    return dict(_plain(summary))


def _buckets(run: Run, k: int) -> list[dict[str, Any]]:
    buckets = default_buckets(run.dataset)
    table = group_shares(run.dataset, buckets.of(run.dataset.test.popularity), buckets.labels).set_index("bucket")
    for metric in ("recall", "ndcg"):
        rows = Comparison([run], k, metric).by_popularity(buckets).table.set_index("bucket")
        table[[metric, f"{metric}_low", f"{metric}_high", "hits"]] = rows[["value", "low", "high", "hits"]]
    for name, protocol in (("item_recall", 2), ("share_of_recall", 4)):
        table[name] = Comparison([run], k).by_popularity(buckets, protocol).table.set_index("bucket")["value"]
    return list(table.reset_index().to_dict("records"))


def _baselines(run: Run, k: int) -> list[dict[str, Any]]:
    """The strongest first, each with this run's gain over it."""
    siblings, _ = runs_in(run.folder.parent.parent)
    baselines = [other for other in siblings if other.is_baseline and other.refit == run.refit and other.id != run.id]
    versus = Comparison([run, *baselines], k).overall.against(run.label).sort_values("value", ascending=False)
    flipped = {"better": "worse", "worse": "better"}
    return [
        {
            "label": row.run,
            "ndcg": row.reference + row.value,
            "gain": -row.value / (row.reference + row.value) if row.hits else np.nan,
            "p": row.p,
            "verdict": flipped.get(row.verdict, row.verdict),
        }
        for row in versus.itertuples()
    ]


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_plain(inner) for inner in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and np.isnan(value) else value
