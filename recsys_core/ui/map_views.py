"""The Embeddings page: one map or two, with a search, a user and a lasso."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from recsys_core.charts import maps as charts
from recsys_core.charts.style import POPULARITY_AXIS, text
from recsys_core.datasets.dataset import Dataset
from recsys_core.datasets.interactions import row_items
from recsys_core.embeddings.projections import METHOD_NAMES
from recsys_core.ui import controls, live, session
from recsys_core.ui.elements import chart, end_page, finding, number, plain, share, table, whole
from recsys_core.ui.hosting import supervisor
from recsys_core.workspace import maps, tasks
from recsys_core.workspace.maps import Map
from recsys_core.workspace.run import Run

KINDS = {"item": "Items", "user": "Users", "both": "Both"}
_MOST_HISTORY = 200


@dataclass(frozen=True)
class Focus:
    """What the user searched for."""

    dataset: Dataset
    kind: str
    item: int | None
    user: int | None

    @property
    def user_row(self) -> int | None:
        return (
            None
            if self.user is None or self.kind == "item"
            else self.user + len(self.dataset.items) * (self.kind == "both")
        )

    @property
    def row(self) -> int:
        """Whose neighbours are shown: with no search, the most popular item's or the most active user's."""
        if self.kind != "user" and self.item is not None:
            return self.item
        if self.user_row is not None:
            return self.user_row
        history = self.dataset.test.history
        return int((history.activity if self.kind == "user" else history.popularity).argmax())


def ready_maps(runs: list[Run], kind: str, method: str) -> list[Map]:
    """PCA stands in until every run has the chosen projection."""
    if lacking := [run for run in runs if maps.needs_vectors(run)]:
        live.wait_for(
            [supervisor().queue.submit(tasks.vectors_job(run)) for run in lacking], "Making vectors from the weights."
        )
        end_page()
    if jobs := [supervisor().project(run, method, kind) for run in runs if not run.has_map(method, kind)]:
        compiling = " UMAP compiles once after installation, which takes about two minutes." * bool(
            supervisor().queue.get(jobs[0].after)
        )
        live.wait_for(jobs, f"Laying out the {METHOD_NAMES[method]} map. Here is PCA meanwhile.{compiling}")
        method = "pca"
    first = Map(runs[0], kind, method)
    return [first, *(Map(run, kind, method, like=first) for run in runs[1:])]


def _follow(dataset: Dataset, kind: str, row: int) -> None:
    about = maps.describe_rows(dataset, kind, np.array([row])).iloc[0]
    controls.set_state(**{"user": about["id"], "item": ""} if about["is_user"] else {"item": about["id"]})


def _region_key(focus: Focus) -> str:
    return f"region:{focus.dataset.name}:{focus.kind}"


def _on_select(key: str, focus: Focus) -> None:
    selection = st.session_state[key].selection
    rows = [point["customdata"] for point in selection.points]
    if selection.lasso or selection.box:
        st.session_state[_region_key(focus)] = sorted(set(rows))
    elif rows:
        _follow(focus.dataset, focus.kind, rows[0])


def draw(shown: Map, focus: Focus, colour: str, lasso: bool, key: str, height: int) -> None:
    run, stage = shown.run, focus.dataset.test
    marks = {"Neighbours": shown.marked(shown.neighbours(focus.row)["index"])}
    if focus.user is not None and focus.kind != "user":
        listed = run.read_lists("items", slice(focus.user, focus.user + 1))[0, :10]
        history = row_items(stage.history.matrix, focus.user)[:_MOST_HISTORY]
        marks = {"History": shown.marked(history), "Recommended": shown.marked(listed[listed >= 0])} | (
            marks if focus.item is not None else {}
        )
    noun = {"both": "items and users"}.get(focus.kind, f"{focus.kind}s")
    title = f"The {noun} of {text(run.label, 40)}, by {METHOD_NAMES[shown.projection.method]}"
    labelled = [focus.row] * ("Neighbours" in marks or focus.user_row is not None)
    figure = charts.vector_map(
        shown.points(colour),
        title,
        shown.marked(labelled),
        marks,
        st.session_state.get(_region_key(focus), ()),
        height,
        lasso,
    )
    config = {"scrollZoom": True, "modeBarButtonsToRemove": ["select2d", "autoScale2d"]}
    chart(figure, key=key, on_select=partial(_on_select, key, focus), selection_mode=("points", "lasso"), config=config)


def neighbours(shown: Map, focus: Focus, key: str) -> None:
    run, rows = shown.run, shown.neighbours(focus.row)
    about = maps.describe_rows(focus.dataset, focus.kind, np.array([focus.row])).iloc[0]
    if rows.empty:
        finding(f"{about['title']} is not placed: {run.label} has no vector for it.")
        return
    finding(f"Nearest to {about['title']}:")
    columns = {
        "title": f"By {run.info.geometry}, before projecting",
        "nearness": number(run.info.geometry.capitalize(), "%.2f", width=60),
        "count": whole("Items" if focus.kind == "user" else "Users", width=60),
    }
    table(
        rows,
        f"neighbours {key}",
        columns,
        action=("title", lambda row: _follow(focus.dataset, focus.kind, row["index"])),
        label_length=36,
        download=False,
    )
    user = None if focus.user is None else focus.dataset.users["id"].iloc[focus.user]
    if about["is_user"]:
        session.link("explain", "Explain this user's list", user=about["id"], lists=run.label)
    elif user is None:
        session.link("explain", "Who gets this item?", question="From an item", item=about["id"], lists=run.label)
    else:
        session.link(
            "explain",
            plain(f"Why, or why not, for user {user}?"),
            question="Why not?",
            user=user,
            item=about["id"],
            lists=run.label,
        )


def region(runs: list[Run], focus: Focus) -> None:
    if not (rows := st.session_state.get(_region_key(focus))):
        return
    sentence, members, recalls = maps.region(runs, focus.kind, np.array(rows))
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            finding(sentence)
            st.button("Clear", icon=":material/close:", on_click=st.session_state.pop, args=(_region_key(focus),))
        left, right = st.columns(2, gap="medium")
        with left:
            table(
                members,
                "region",
                {"title": "In the region", "count": whole("Interactions")},
                7,
                ("title", lambda row: _follow(focus.dataset, focus.kind, row["index"])),
                label_length=44,
            )
        with right:
            columns = {
                "run": "Run",
                "value": share(f"Found in the top {maps.K}"),
                "hits": whole("Hits"),
                "targets": whole("Of"),
            }
            table(recalls.sort_values("value", ascending=False), "recall in the region", columns, 7)


def trust(shown: list[Map], focus: Focus) -> None:
    with st.expander("How far can this map be trusted?", key="trust", on_change="rerun", bind="query-params") as panel:
        if not panel.open:
            return
        finding(*(one.trust_sentence() for one in shown))
        runs = [one.run for one in shown if "item" in maps.kinds_of(one.run)]
        if runs and focus.dataset.categories[1] and len(rows := pd.concat(map(maps.agreement, runs))):
            chart(
                charts.agreement(rows, session.selection().styles, POPULARITY_AXIS),
                "The 10 nearest in the full space, for up to 150 items of each bucket. Where the line "
                "meets chance, the vectors are noise as far as categories can tell.",
            )
