"""The views of the Compare page. The Overview and Self-supervision pages borrow from them."""

from collections.abc import Callable

import pandas as pd
import streamlit as st

from recsys_core.charts import accuracy, exposure
from recsys_core.charts.report import latex_leaderboard
from recsys_core.charts.style import POPULARITY_AXIS
from recsys_core.evaluation.buckets import NEVER_SEEN, Buckets
from recsys_core.evaluation.exposure import EXPOSURE_MEANINGS, EXPOSURE_NAMES, EXPOSURE_SHARES
from recsys_core.evaluation.protocols import PROTOCOLS
from recsys_core.evaluation.tables import ENOUGH_HITS
from recsys_core.text import count, listed
from recsys_core.ui import controls, live, session
from recsys_core.ui.elements import (
    caption,
    chart,
    download,
    download_csv,
    end_page,
    finding,
    number,
    share,
    table,
    whole,
)
from recsys_core.ui.hosting import supervisor
from recsys_core.workspace import findings
from recsys_core.workspace.comparison import Breakdown, Comparison
from recsys_core.workspace.run_files import default_buckets
from recsys_core.workspace.summary import available_metrics

_NOISE = "Intervals and tests cover the sampling of users, not training noise."


def measure(comparison: Comparison, protocol: int = 1) -> str:
    names = {2: "Item recall", 4: "Part of Recall"}
    return f"{names[protocol]}@{comparison.k}" if protocol in names else findings.measure_name(comparison)


def breakdown_when_ready(comparison: Comparison, buckets: Buckets | None, protocol: int) -> Breakdown | None:
    """Protocol 3 is the scorer's work, so it shows those runs that are done and waits for the others."""
    if protocol != 3:
        return comparison.by_popularity(buckets, protocol)
    buckets = buckets or default_buckets(comparison.dataset)
    ready = [run for run in comparison.runs if run.has_within_ranks(buckets)]
    jobs = supervisor().rescore([run for run in comparison.runs if run not in ready], buckets)
    live.wait_for(jobs, f"Ranking within these buckets for {count(len(jobs), 'run')}.")
    if unable := [run.label for run in comparison.runs if run not in ready and not run.can_score]:
        caption(f"Not shown, for lack of a model that can score again: {listed(unable)}.")
    return Comparison(ready, comparison.k, comparison.metric).by_popularity(buckets, 3) if ready else None


def bucket_chart(comparison: Comparison, breakdown: Breakdown, protocol: int, key: str) -> None:
    about = PROTOCOLS[protocol]
    figure = accuracy.by_bucket(
        breakdown.table, session.selection().styles, about.question, measure(comparison, protocol), POPULARITY_AXIS
    )
    chart(figure, f"Protocol {protocol}, {about.name.lower()}. {about.method} Whiskers are 95% intervals.", key=key)


def by_popularity(comparison: Comparison) -> None:
    with controls.row():
        buckets = controls.buckets(comparison.stage.popularity)
        protocol = controls.protocol(choices=(1, 2, 4))
    first = comparison.by_popularity(buckets, protocol)
    left, right = st.columns(2, gap="medium")
    with left:
        bucket_chart(comparison, first, protocol, "left")
    with right:
        if within := breakdown_when_ready(comparison, buckets, 3):
            bucket_chart(comparison, within, 3, "right")
    st.subheader("Hits in each bucket", anchor=False)
    finding(findings.unreached_buckets(first))
    counts = comparison.hit_counts(first, buckets)
    columns = {"run": "Users of the item", **{label: whole(label) for label in counts.columns[1:]}}
    table(counts, "hits", columns, rows=20, download=False)
    both = {protocol: first, 3: within}
    download_csv(
        lambda: pd.concat([part.table.assign(protocol=n) for n, part in both.items() if part]), "accuracy by bucket"
    )
    caption(f"{NEVER_SEEN} holds test items that nobody had before the test. They stay in every denominator.")


def leaderboard(comparison: Comparison) -> None:
    board, name = comparison.leaderboard(), measure(comparison)
    finding(findings.gain_over_baseline(comparison))
    chart(
        accuracy.leaderboard(board, session.selection().styles, name),
        f"Whiskers are 95% intervals. {comparison.reach.summary}",
    )
    baseline = comparison.baseline.label if comparison.baseline else ""
    if baseline:
        board["significance"] = board["p"].map(findings.show_p, na_action="ignore")
    columns = {
        "run": "Run",
        "value": number(name),
        "low": number("95% from"),
        "high": number("to"),
        "gain": share("Gain"),
        "verdict": "Paired test",
        "significance": "After Holm",
        "hits": whole("Hits"),
        "seconds": number("Took", "%.1f s", help="Every fit, and the lists for all users."),
    }
    if board["rmse"].notna().any():
        columns["rmse"] = number("RMSE", "%.3f", help="Of predicted ratings, for the models that predict them.")
    table(board, "leaderboard", columns | ({"note": "Note"} if board["note"].any() else {}), rows=20, download=False)
    with st.container(horizontal=True):
        download_csv(board, "leaderboard")
        download(lambda: latex_leaderboard(comparison), "leaderboard", "tex", "LaTeX")
    caption(f"Gains and tests are against {baseline}, the strongest baseline." if baseline else "", _NOISE)
    if cold := comparison.reach.cold_users:
        value, low, high = comparison.cold_users()
        finding(
            f"Apart from these, {count(cold, 'test user')} had no history. Every run gives them what is "
            f"popular{''.join(f' in their {name}' for name in comparison.dataset.segments[:1])}, "
            f"for a {name} of {value:.4f} ({low:.4f} to {high:.4f})."
        )
    with st.expander("All metrics", key="all_metrics", on_change="rerun") as every_metric:
        if every_metric.open:
            table(comparison.all_metrics(available_metrics(comparison.dataset.has_prices)), "all metrics", rows=20)


def difference_view(comparison: Comparison, breakdown: Breakdown, reference: str, protocol: int) -> pd.DataFrame:
    rows = breakdown.against(reference)
    chart(
        accuracy.differences(
            rows, session.selection().styles, reference, measure(comparison, protocol), POPULARITY_AXIS
        ),
        f"Above the line is better than {reference}. A solid marker passes a paired test at 5% after Holm's "
        "correction over "
        f"the whole chart; the 95% whiskers are not corrected. Under {ENOUGH_HITS} hits no winner is named. {_NOISE}",
    )
    return rows


def _require_two_runs(comparison: Comparison) -> None:
    if len(comparison.runs) < 2:
        caption("This view needs two runs.")
        end_page()


def differences(comparison: Comparison) -> None:
    _require_two_runs(comparison)
    with controls.row():
        reference = controls.pick_run("Against", comparison.runs, "against", comparison.baseline).label
        buckets = controls.buckets(comparison.stage.popularity)
        protocol = controls.protocol("difference_protocol")
    breakdown = breakdown_when_ready(comparison, buckets, protocol)
    if breakdown is None or reference not in breakdown.samples or len(breakdown.samples) < 2:
        return
    rows = difference_view(comparison, comparison.with_overall(breakdown, protocol), reference, protocol)
    verdicts = rows.pivot(index="run", columns="bucket", values="verdict").loc[
        rows["run"].unique(), rows["bucket"].unique()
    ]
    table(verdicts.reset_index().rename(columns={"run": "Run"}), "verdicts", rows=20, download=False)
    download_csv(rows, "paired differences")


def by_user(comparison: Comparison) -> None:
    segments, stage = comparison.dataset.segments, comparison.stage
    with controls.row():
        choices = ["History length", *segments]
        group = st.selectbox(
            "Group users by", choices, key="group", bind="query-params", width=200, disabled=not segments
        )
        if group in segments:
            breakdown, axis = comparison.by_segment(group), "Segment"
        else:
            buckets = controls.buckets(stage.history.activity[stage.evaluated_users], "users", "items")
            breakdown, axis = comparison.by_activity(buckets), "Items in the user's history"
    name, rows = measure(comparison), breakdown.table
    sizes = listed(f"{row.n:,}" for row in rows.drop_duplicates("bucket").itertuples())
    chart(
        accuracy.by_bucket(
            rows,
            session.selection().styles,
            f"{name} for each group of users",
            name,
            axis,
            joined=group not in segments,
        ),
        f"The groups divide the test users, and hold {sizes} of them. Whiskers are 95% intervals.",
    )
    download_csv(rows, "accuracy by user group")


def beyond_accuracy_table(comparison: Comparison) -> pd.DataFrame:
    with st.spinner("Reading every list"):
        rows = comparison.beyond_accuracy()
    values = (
        rows.pivot(index="run", columns="measure", values="value").loc[rows["run"].unique()].dropna(axis=1, how="all")
    )
    columns = {
        name: share(label, help=EXPOSURE_MEANINGS[name])
        if name in EXPOSURE_SHARES
        else number(label, "%.3f", help=EXPOSURE_MEANINGS[name])
        for name, label in EXPOSURE_NAMES.items()
    }
    table(values.reset_index(), "beyond accuracy", {"run": "Run", **columns}, rows=20, download=False)
    download_csv(rows, "beyond accuracy", "CSV, with intervals")
    return values


def exposure_view(comparison: Comparison) -> None:
    with controls.row():
        buckets = controls.buckets(comparison.stage.popularity)
        other = st.selectbox(
            "Accuracy against",
            EXPOSURE_NAMES,
            format_func=EXPOSURE_NAMES.__getitem__,
            key="versus",
            width=180,
            **controls.KEPT,
        )
    left, right = st.columns(2, gap="medium")
    values = beyond_accuracy_table(comparison)
    caption(
        "Hover over a column's name for its meaning. Novelty and tail share use a fixed sample of up to 50,000 users, "
        "and diversity and miscalibration one of 5,000."
    )
    with left:
        places = exposure.places(comparison.places_by_bucket(buckets))
        chart(
            places,
            "The top bar is what users really took in the test. A run with a longer first band leans on the head.",
        )
    with right:
        if other not in values:
            st.info("This measure needs item categories.")
            return
        board = comparison.overall.table.assign(other=values[other].to_numpy())
        figure = exposure.accuracy_against(
            board, session.selection().styles, measure(comparison), other, places.layout.height
        )
        chart(figure, EXPOSURE_MEANINGS[other])


def overlap(comparison: Comparison) -> None:
    _require_two_runs(comparison)
    chart(exposure.overlap(comparison.overlap()), f"Top {comparison.k} lists, a mean over up to 1,000 test users.")
    st.subheader("The users on whom two runs differ most", anchor=False)
    caption(f"By {measure(comparison)}. Click a user to see both lists.")
    ranked = comparison.ranked_runs()
    with controls.row():
        first, second = (
            controls.pick_run(f"{name} run", comparison.runs, name.lower(), ranked[n])
            for n, name in enumerate(("First", "Second"))
        )
    columns = {
        "user": "User",
        "history": whole("History"),
        "first": number("First run", "%.3f"),
        "second": number("Second run", "%.3f"),
        "difference": number("Difference", "%+.3f"),
        "overlap": share("Lists overlap"),
    }

    def explain(row: pd.Series) -> None:
        session.go_to("explain", user=row["user"], lists=[first.label, second.label])

    table(comparison.differing_users(first, second), "differing users", columns, rows=10, action=("user", explain))


TABS: dict[str, Callable[[Comparison], None]] = {
    "By popularity": by_popularity,
    "Leaderboard": leaderboard,
    "Differences": differences,
    "By user": by_user,
    "Exposure": exposure_view,
    "Overlap": overlap,
}
