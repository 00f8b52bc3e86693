"""What the sidebar has chosen, and the way from one page to another."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NoReturn

import streamlit as st

from recsys_core.charts.style import Styles, run_styles
from recsys_core.datasets.dataset import Dataset
from recsys_core.errors import TailscopeError
from recsys_core.workspace.run import Run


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
    st.page_link(page_file(page), label=label, icon=icon, query_params=parameters)


def go_to(page: str, **parameters: Any) -> None:
    """For callbacks, which cannot switch pages themselves: the shell does it on the rerun that follows."""
    st.session_state["destination"] = (page, parameters)


def follow_destination() -> None:
    if destination := st.session_state.pop("destination", None):
        st.switch_page(page_file(destination[0]), query_params=destination[1])
    if name := st.session_state.pop("next dataset", None):
        st.session_state["dataset"] = name
        forget_selections()


def open_dataset(name: str) -> NoReturn:
    """Through a rerun, since the picker is already drawn."""
    st.session_state["next dataset"] = name
    go_to("overview")
    st.rerun()


def forget_selections() -> None:
    """Those that mean nothing in another dataset."""
    st.session_state.update({"runs": []} | {key: "" for key in ("user", "item") if key in st.session_state})


@contextmanager
def notifying_errors() -> Iterator[None]:
    """For callbacks, which run before the page and so outside its handling of errors."""
    try:
        yield
    except TailscopeError as error:
        notify(str(error))


def notify(message: str) -> None:
    """A message that outlives a rerun."""
    st.session_state["notice"] = message
