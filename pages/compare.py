import streamlit as st

from recsys_core.ui import compare_tabs, controls, live, session
from recsys_core.ui.elements import caption, finding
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

tabs = st.tabs(list(compare_tabs.TABS), key="view", bind="query-params")
for tab, (name, view) in zip(tabs, compare_tabs.TABS.items(), strict=True):
    if tab.open:
        with tab:
            if name in compare_tabs.NEED_TWO_RUNS and len(runs) < 2:
                caption("This view needs two runs.")
            else:
                view(comparison)
