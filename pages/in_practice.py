import streamlit as st

from recsys_core.ui import controls, live, practice_views, session
from recsys_core.ui.elements import end_page

TABS = {
    "Diversity": practice_views.diversity,
    "Cold start": practice_views.cold_start,
    "Exploration": practice_views.exploring_tab,
    "Serving": practice_views.serving,
}

chosen = session.selection()

with controls.row():
    st.title("In practice", anchor=False)
    runs = sorted(dict.fromkeys(chosen.runs + chosen.all_runs), key=lambda run: run.is_baseline)
    run = controls.pick_run("Run", runs, "run") if runs else None
if all(run.is_baseline for run in runs):
    live.offer_training(["ials"], "So far there are only baselines. This page says most about a personal model.")
if run is None:
    end_page()
controls.tabs(TABS, run)
