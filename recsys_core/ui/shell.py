"""What surrounds every page: the sidebar's choices, and plain messages in place of tracebacks."""

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from recsys_core.errors import plain_message
from recsys_core.evaluation.buckets import TAIL_EDGE
from recsys_core.text import count
from recsys_core.ui import live, session
from recsys_core.ui.elements import EndOfPage, plain
from recsys_core.ui.hosting import supervisor
from recsys_core.workspace.dataset_store import DEMO

# Narrower margins; no built-in CSV button on tables, since only ours keeps text from becoming a formula; and no fades,
# each frame of which repaints the charts while the page is trying to draw.
_STYLE = """<style>
[data-testid=stMainBlockContainer] {padding-inline: 2.5rem; max-width: 100rem}
[data-testid=stElementToolbarButton]:has(button[aria-label^="Download as CSV"]) {display: none}
[data-testid=stApp] *, [data-testid=stApp] *::after {transition: none !important}
</style>"""


def run_page(page: StreamlitPage) -> None:
    session.follow_destination()
    st.html(_STYLE)
    if notice := st.session_state.pop("notice", None):
        st.toast(plain(notice))
    try:
        live.begin()
        with st.sidebar:
            st.session_state["selection"] = _choose()
    except Exception as error:
        _show(error)
        return
    try:
        page.run()
    except EndOfPage:
        pass
    except Exception as error:
        _show(error)
    with st.sidebar:
        live.status()


def _show(error: Exception) -> None:
    if not (message := plain_message(error)):
        raise error
    st.error(plain(message))


def _choose() -> session.Selection:
    workspace = supervisor().workspace
    names = workspace.dataset_names()
    for problem in workspace.problems():
        st.warning(plain(problem))
    if (wanted := st.session_state.get("dataset", st.query_params.get("dataset", DEMO))) not in names:
        st.warning(plain(f"There is no dataset called {wanted}. This is the demo."))
        st.session_state["dataset"] = DEMO
    name = st.selectbox("Dataset", names, key="dataset", bind="query-params", on_change=session.forget_selections)
    with st.spinner("Opening the dataset"):
        dataset = workspace.dataset(name)
    runs, damaged = workspace.runs_and_problems(name)
    live.expect(supervisor().ensure_baselines(dataset, runs))
    runs.sort(key=lambda run: not run.is_baseline)
    if damaged:
        session.link("models", f"{count(len(damaged), 'run')} cannot be opened", ":material/error:", tab="Runs")
    labels = st.multiselect(
        "Runs",
        [run.label for run in runs if not run.is_baseline],
        key="runs",
        bind="query-params",
        placeholder="All runs",
        help="The runs that the pages show. The baselines are always there.",
    )
    tail_edge = st.number_input(
        "Tail: fewer users than",
        min_value=2,
        max_value=1_000_000,
        value=TAIL_EDGE,
        key="tail",
        bind="query-params",
        help="An item is in the tail if fewer users than this had it before the test.",
    )
    chosen = [run for run in runs if run.is_baseline or not labels or run.label in labels]
    return session.Selection(dataset, runs, chosen, tail_edge)
