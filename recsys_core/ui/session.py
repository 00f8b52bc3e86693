"""What the sidebar has chosen, and the way from one page to another."""

from dataclasses import dataclass
from typing import Any, NoReturn

import streamlit as st

from recsys_core.charts.style import Styles, run_styles
from recsys_core.datasets.dataset import Dataset
from recsys_core.workspace.run import Run

SHARED_KEYS = ("dataset", "runs", "tail")


@dataclass(frozen=True)
class Selection:
    dataset: Dataset
    all_runs: list[Run]
    runs: list[Run]
    """Those chosen in the sidebar, with the baselines, which come first."""
    tail_edge: int

    @property
    def styles(self) -> Styles:
        return run_styles(self.all_runs)


def selection() -> Selection:
    chosen: Selection = st.session_state["selection"]
    return chosen


def page_file(page: str) -> str:
    return f"pages/{page}.py"


def link(page: str, label: str, icon: str = ":material/arrow_forward:", **parameters: Any) -> None:
    shared = {key: st.query_params.get_all(key) for key in SHARED_KEYS if key in st.query_params}
    st.page_link(page_file(page), label=label, icon=icon, query_params=shared | parameters)


def go_to(page: str, **widget_values: Any) -> None:
    """For callbacks, which cannot switch pages themselves: the shell does it on the rerun that follows."""
    st.session_state.update({"destination": page, "arrival": widget_values})


def follow_destination() -> None:
    if page := st.session_state.pop("destination", None):
        st.switch_page(page_file(page))
    # Only now, since a switch clears the values of the page that it leaves.
    st.session_state.update(st.session_state.pop("arrival", {}))


def open_dataset(name: str) -> NoReturn:
    go_to("overview", dataset=name, runs=[])
    st.rerun()


def notify(message: str) -> None:
    """A message that outlives a rerun."""
    st.session_state["notice"] = message
