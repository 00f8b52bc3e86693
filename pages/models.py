import streamlit as st

from recsys_core.ui import live, model_forms, run_views, session

chosen = session.selection()

st.title("Models", anchor=False)
with st.container():
    live.queue_panel()
train, runs, outside = st.tabs(["Train", "Runs", "Import or load"], key="tab", bind="query-params")

if train.open:
    with train:
        model_forms.training_form(chosen.dataset)
elif runs.open:
    with runs:
        run_views.stored_runs(chosen.dataset, chosen.all_runs)
else:
    with outside:
        run_views.bring_your_own(chosen.dataset)
