import streamlit as st

from recsys_core.charts.learning import learning_curves
from recsys_core.ui import compare_tabs, controls, live, session
from recsys_core.ui.elements import caption, chart, download_csv, end_page, finding
from recsys_core.workspace import findings

BACKBONE, RECIPES = "lightgcn", ["sgl", "simgcl"]

chosen = session.selection()

with controls.row():
    st.title("Self-supervision", anchor=False)
    metric, k = controls.metric_and_k(chosen.dataset)
caption(
    "SGL and SimGCL are LightGCN with a second task: to recognise each user and item across two disturbed "
    "copies of the "
    "graph. SGL drops edges, and SimGCL adds noise. The hope is that this helps most where data is scarce, in the tail."
)

runs = [run for run in chosen.all_runs if run.info.model in (BACKBONE, *RECIPES)]
runs = controls.like_with_like(runs, baselines=False)
backbones = [run for run in runs if run.info.model == BACKBONE]
with st.container():
    if missing := [name for name in (BACKBONE, *RECIPES) if all(run.info.model != name for run in runs)]:
        reason = "This page compares the two recipes with their backbone."
        live.offer_training(missing, reason, refit=all(run.refit for run in runs))
if not backbones or len(backbones) == len(runs):
    end_page()

answer = st.container()
with controls.row():
    backbone = controls.pick_run("Backbone", backbones, "backbone", width=200)
    buckets = controls.buckets(chosen.dataset.test.popularity)
    protocol = controls.protocol("difference_protocol")
recipes = [run for run in runs if run not in backbones]
comparison = controls.comparison([backbone, *recipes], metric, k)

breakdown = compare_tabs.breakdown_when_ready(comparison, buckets, protocol)
if breakdown and backbone.label in breakdown.samples and len(breakdown.samples) > 1:
    differences = compare_tabs.difference_view(
        comparison, comparison.with_overall(breakdown, protocol), backbone.label, protocol
    )
    download_csv(differences, "self-supervision")
    with answer:
        finding(*findings.effects(differences, backbone.label), findings.unreached_buckets(breakdown))
    left, right = st.columns(2, gap="medium")
    with left:
        compare_tabs.bucket_chart(comparison, breakdown, protocol, "levels")
    with right:
        curves = {run.label: (run.info.curve, chosen.styles[run.label]) for run in comparison.runs}
        if figure := learning_curves(curves, "validation", 380 + 8 * len(curves)):
            chart(figure, "All stop by the same rule, and go back to their best step.")

st.subheader("What the lists hold", anchor=False)
compare_tabs.beyond_accuracy_table(comparison)
