"""A study of recipes, as changes from the bare backbone."""

import streamlit as st

from recsys_core.charts import gains as charts
from recsys_core.charts.style import POPULARITY_AXIS
from recsys_core.evaluation.tables import ENOUGH_HITS
from recsys_core.self_supervision.controls import NO_AUGMENTATION, NO_SSL
from recsys_core.ui import compare_tabs, controls
from recsys_core.ui.elements import caption, chart, download_csv, finding
from recsys_core.workspace import findings
from recsys_core.workspace.gains import gains
from recsys_core.workspace.run import Run
from recsys_core.workspace.studies import Cell, Study

_GROUPS = {"Item popularity": POPULARITY_AXIS, "User activity": "User activity, in items (most to least)"}


def show_gains(study: Study, cells: list[Cell], done: list[tuple[Cell, Run]]) -> None:
    dataset, answer = done[0][1].dataset, st.container()
    with controls.row():
        groups = st.segmented_control(
            "By", _GROUPS, default="Item popularity", required=True, key="by", **controls.KEPT
        )
        metric, k = controls.metric_and_k(dataset)
        protocol = controls.protocol("difference_protocol") if groups == "Item popularity" else 1
    comparison = controls.comparison(list({run.id: run for _, run in done}.values()), metric, k)
    by_activity = groups == "User activity"
    breakdown = (
        comparison.by_activity() if by_activity else compare_tabs.breakdown_when_ready(comparison, None, protocol)
    )
    if breakdown is None:
        return
    table, measure = (
        gains(done, comparison.with_overall(breakdown, protocol)),
        compare_tabs.measure(comparison, protocol),
    )
    if table.empty:
        return
    shown = table
    if study.varied:
        with controls.row():
            bucket = st.selectbox("Curves for", table["bucket"].unique(), width=200)
            level = st.selectbox(
                "Heat map at", table["level"].unique(), format_func=f"{study.varied} {{}}".format, width=200
            )
        chart(
            charts.curves(table[table["bucket"] == bucket], f"{study.title}: {bucket.lower()}", study.varied, measure),
            "The line at 0 is the backbone. Whiskers are 95% intervals over users, on the paired difference.",
        )
        shown = table[table["level"] == level]
    else:
        with answer:
            finding(findings.gain_summary(table))
    chart(
        charts.heat_map(shown, list(dict.fromkeys(cell.series for cell in cells)), measure, _GROUPS[groups]),
        f"The row “{NO_SSL}” holds the backbone's own figures, and “{NO_AUGMENTATION}” has no augmentation. "
        "✱ passes a paired test over users at 5%, "
        "after Holm's correction over the "
        f"whole map. Under {ENOUGH_HITS} hits no change is named: protocol 3 finds more hits in the tail.",
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        seeds = len({cell.plan.seed for cell, _ in done})
        caption(
            "With one seed, training noise is not covered."
            if seeds == 1
            else f"Each user's result is the mean of {seeds} seeds."
        )
        download_csv(table, "gains")
