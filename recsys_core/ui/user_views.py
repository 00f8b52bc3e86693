"""One user on the Explain page: who they are, their lists and their history."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from recsys_core.datasets.dataset import Dataset
from recsys_core.datasets.describing import search
from recsys_core.errors import TailscopeError
from recsys_core.text import count, listed, shorten
from recsys_core.ui import controls, session
from recsys_core.ui.elements import caption, download_csv, end_page, item_columns, number, plain, table
from recsys_core.ui.hosting import supervisor
from recsys_core.workspace import views
from recsys_core.workspace.run import Run

_TITLE_LENGTHS = {1: 90, 2: 42, 3: 28}
"""By the number of lists side by side."""


def choose_runs(chosen: session.Selection) -> list[Run]:
    by_label = {run.label: run for run in chosen.all_runs}
    default = [run.label for run in sorted(chosen.runs, key=lambda run: run.is_baseline)[:2]]
    labels = st.multiselect(
        "Lists to show", by_label, default, key="lists", bind="query-params", max_selections=len(_TITLE_LENGTHS)
    )
    return [by_label[label] for label in labels or default]


def choose_user(slot: Any, dataset: Dataset, examples: np.ndarray) -> int:
    ids = dataset.users["id"]

    def next_example() -> None:
        st.session_state["example"] = st.session_state.get("example", 0) + 1
        controls.set_state(user=ids.iloc[examples[st.session_state["example"] % len(examples)]])

    typed = slot.text_input("User id", key="user", bind="query-params", placeholder=ids.iloc[examples[0]], width=170)
    slot.button(
        "Another",
        icon=":material/shuffle:",
        on_click=next_example,
        help="Another user.",
    )
    try:
        return dataset.user_with_history(typed) if typed.strip() else int(examples[0])
    except TailscopeError as error:
        known = ids.iloc[: dataset.test.history.n_users]
        alike = known.iloc[search(known, known, dataset.test.history.activity, typed, most=6)]
        st.warning(plain(f"{error} {f'Ids like it: {listed(alike)}.' if len(alike) else ''}"))
        end_page()


def item_choices(rows: pd.DataFrame) -> dict[str, str]:
    """Ids by a label that is unique even where titles are not."""
    return {f"{title} · {id}": id for title, id in zip(rows["title"], rows["item"], strict=True)}


def _ask_why(run: Run, row: pd.Series) -> None:
    controls.set_state(run=run.label, why=f"{row['title']} · {row['item']}", question="Why this item?")


def lists(runs: list[Run], user: int, k: int, tail_edge: int) -> None:
    for column, run in zip(st.columns(len(runs)), runs, strict=True):
        rows = views.user_list(run, user, k)
        marks = [
            np.where(flag, word, "")
            for flag, word in (
                (rows["hit"], "✓ hit"),
                (rows["users"] < tail_edge, "tail"),
                (rows["fallback"], "fallback"),
            )
        ]
        rows["marks"] = [", ".join(filter(None, words)) for words in zip(*marks, strict=True)]
        with column:
            st.subheader(
                plain(f"{shorten(run.label, 70 // len(runs))}: {count(rows['hit'].sum(), 'hit')}"), anchor=False
            )
            columns = {"rank": number("#", "%d", width=36), **item_columns(marks="")}
            if len(runs) > 2:
                del columns["users"]
            action = ("title", partial(_ask_why, run))
            table(
                rows, f"list of {run.id}", columns, 10, action, download=False, label_length=_TITLE_LENGTHS[len(runs)]
            )
    with st.container(horizontal=True, vertical_alignment="center"):
        caption(
            "Click an item to ask why. A hit is one that the user went on to have; a fallback only fills a short list."
        )
        download_csv(lambda: pd.concat(views.user_list(run, user, k).assign(run=run.label) for run in runs), "lists")


def typed_query(runs: list[Run]) -> None:
    """Keyword matching for a profile that is typed, and belongs to no user."""
    run = next((run for run in runs if run.info.takes_queries and run.can_score), None)
    if run is None:
        return
    st.subheader("Or describe a taste", anchor=False)
    query = st.text_input(
        plain(f"Words and categories for {run.label} to match"), key="query", bind="query-params", width=420
    )
    if query.strip():
        found = supervisor().ask(run, "search", query=query)
        if found.empty:
            caption("No item has any of these words.")
        else:
            table(
                found,
                "matches",
                item_columns(categories="Categories", score=number("Match", "%.2f")),
                10,
                ("title", on_the_map),
            )


def on_the_map(row: pd.Series) -> None:
    session.go_to("embeddings", item=row["item"])


def history(dataset: Dataset, user: int) -> None:
    known, later = views.history(dataset, user), views.held_out(dataset, user)
    left, right = st.columns([3, 2])
    with left:
        st.subheader(f"History: {count(len(known), 'item')}", anchor=False)
        when = (
            st.column_config.DatetimeColumn("When", format="YYYY-MM-DD") if dataset.info.clock == "date" else "Period"
        )
        table(
            known,
            "history",
            item_columns(rating=number("Rating", "%g", width=60), time=when),
            rows=10,
            action=("title", on_the_map),
            label_length=38,
        )
    with right:
        st.subheader(f"Held out: {count(len(later), 'item')}", anchor=False)
        table(later, "held out", item_columns(), rows=10, action=("title", on_the_map), label_length=38)
