import streamlit as st

from recsys_core.ui import controls, live, session, user_views
from recsys_core.ui.elements import end_page
from recsys_core.ui.hosting import supervisor
from recsys_core.ui.question_views import QUESTIONS, Asking
from recsys_core.workspace import views

chosen = session.selection()

st.title("Explain", anchor=False)
if all(run.is_baseline for run in chosen.all_runs):
    live.offer_training(["item-knn", "ials"], "So far there are only baselines, which give everyone the same reasons.")
if not chosen.runs:
    end_page()
supervisor().wake("scorer")

with controls.row():
    user_slot = st.container(horizontal=True, vertical_alignment="bottom", width="content")
    runs = user_views.choose_runs(chosen)
    k = st.number_input("List length", 1, 100, 10, key="length", bind="query-params", width=120)
starts = views.STARTS[: None if len(runs) > 1 else -1]
start = user_slot.selectbox(
    "Start from",
    starts,
    key="start",
    bind="query-params",
    on_change=controls.set_state,
    kwargs={"user": "", "example": 0},
    width=170,
)
user = user_views.choose_user(user_slot, chosen.dataset, views.example_users(runs, start, 10, chosen.tail_edge))

user_views.lists(runs, user, k, chosen.tail_edge)
with st.container(border=True):
    controls.tabs(QUESTIONS, Asking(runs, user, k), key="question")
user_views.history(chosen.dataset, user)
user_views.typed_query(chosen.all_runs)
