import streamlit as st

from recsys_core.charts import accuracy
from recsys_core.charts.report import html_report
from recsys_core.evaluation.buckets import Buckets
from recsys_core.ui import compare_tabs, controls, dataset_views, live, session
from recsys_core.ui.elements import caption, chart, download, finding
from recsys_core.ui.hosting import supervisor
from recsys_core.workspace import findings

chosen = session.selection()
dataset = chosen.dataset

heading = controls.row()
heading.title("Overview", anchor=False)
dataset_views.counts(dataset)

st.subheader("How long is the tail?", anchor=False)
finding(findings.concentration(dataset, chosen.tail_edge))
dataset_views.long_tail(dataset, Buckets.at([chosen.tail_edge]), logarithmic=False, height=260)

comparison = controls.comparison(controls.like_with_like(chosen.runs))
with heading:
    download(
        lambda: html_report(comparison, supervisor().explain),
        f"{dataset.name} report",
        "html",
        "Report",
        help="One file that opens offline, with these findings and the commands that made them.",
    )
headings, sentences, charts = (st.columns(2, gap="medium") for _ in range(3))
headings[0].subheader("Which model is best, and is it real?", anchor=False)
headings[1].subheader("Which serves the tail?", anchor=False)
with sentences[0]:
    finding(findings.best_overall(comparison), findings.gain_over_baseline(comparison))
with sentences[1]:
    finding(findings.best_in_tail(comparison))
with charts[0]:
    board = accuracy.leaderboard(
        comparison.leaderboard(), chosen.styles, compare_tabs.measure(comparison), 380 + 8 * len(comparison.runs)
    )
    chart(
        board,
        f"NDCG counts hits near the top of a list for more. Whiskers are 95% intervals. {comparison.reach.summary}",
    )
with charts[1]:
    compare_tabs.bucket_chart(comparison, comparison.by_popularity(), 1, "buckets")

st.subheader("Next", anchor=False)
if all(run.is_baseline for run in chosen.all_runs):
    live.offer_training(
        ["item-knn", "ials"], "So far there are only baselines. Two quick models will show what personalising gains."
    )
with controls.row():
    session.link("compare", "Compare the runs bucket by bucket")
    session.link("explain", "See why one user got one item")
    session.link("data", "Add your own log", tab="Add your own")
caption(dataset.info.credit)
