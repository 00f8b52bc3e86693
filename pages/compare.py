import streamlit as st

from recsys_core.ui import compare_tabs, controls, live, session
from recsys_core.ui.elements import finding
from recsys_core.workspace import findings

chosen = session.selection()

with controls.row():
    st.title("Compare", anchor=False)
    runs = controls.like_with_like(chosen.runs)
    metric, k = controls.metric_and_k(chosen.dataset)
comparison = controls.comparison(runs, metric, k)

with st.container():
    finding(findings.best_overall(comparison), findings.best_in_tail(comparison))
    if all(run.is_baseline for run in chosen.all_runs):
        live.offer_training(["item-knn", "ials"], "So far there are only baselines.")

controls.tabs(compare_tabs.TABS, comparison, key="view")
