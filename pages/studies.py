import streamlit as st

from recsys_core.ui import controls, session, study_views
from recsys_core.ui.hosting import supervisor
from recsys_core.workspace import studies

chosen = session.selection()

st.title("Studies", anchor=False)
own = studies.saved_studies(supervisor().workspace)
by_title = {study.title: study for study in (*studies.ready_made().values(), *own)}
if title := st.session_state.pop("next study", None):
    controls.set_state(study=title, tab="Results")
results, build = st.tabs(["Results", "Build your own"], key="tab", bind="query-params")

if results.open:
    with results:
        with controls.row():
            study = by_title[st.selectbox("Study", by_title, key="study", bind="query-params", width=460)]
            if study in own:
                study_views.remove_button(study)
        study_views.show_study(chosen.dataset, chosen.all_runs, study)
else:
    with build:
        study_views.builder(chosen.dataset)
