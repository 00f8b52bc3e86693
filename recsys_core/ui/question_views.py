"""The questions of the Explain page, about one user's lists."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import streamlit as st

from recsys_core.charts import explanations as charts
from recsys_core.datasets import describing
from recsys_core.errors import TailscopeError
from recsys_core.explanations import fidelity
from recsys_core.text import count
from recsys_core.ui import controls, live, session
from recsys_core.ui.elements import caption, chart, download_csv, finding, item_columns, number, plain, table, whole
from recsys_core.ui.hosting import supervisor
from recsys_core.ui.user_views import item_choices, on_the_map
from recsys_core.workspace import maps, tasks, views, what_if
from recsys_core.workspace.explaining import Explanation
from recsys_core.workspace.run import Run

_KINDS = {
    "exact": "Exact: these parts add up to the very score that ranked the item.",
    "occlusion": "Occlusion: each of the last 50 history items is left out in turn. These effects do not add up.",
    "similarity": "Similarity only: this run cannot trace its score to the history, so nothing here is a cause.",
}
_FLOW_LENGTH = 10


@dataclass(frozen=True)
class Asking:
    runs: list[Run]
    user: int
    k: int

    @property
    def user_id(self) -> str:
        return str(self.runs[0].dataset.users["id"].iloc[self.user])

    def ask(self, run: Run, question: str, **arguments: Any) -> Any:
        """None, with the reason on the page, if the run cannot answer."""
        try:
            with st.spinner("Asking the model"):
                return supervisor().ask(run, question, **{"user": self.user_id} | arguments)
        except TailscopeError as error:
            st.info(plain(str(error)))
            return None


def _show(explanation: Explanation, against: bool = False) -> None:
    if not explanation.contributions or explanation.fallback:
        return
    left, *right = st.columns([3, 2], gap="medium") if explanation.particulars else [st.container()]
    with left:
        chart(charts.contributions(explanation, against))
    if explanation.particulars:
        with right[0]:
            if len(explanation.particulars.rows) == 1:
                finding(f"{explanation.particulars.heading}: {explanation.particulars.rows[0][0]}.")
            else:
                chart(charts.particulars(explanation.particulars))
    with st.container(horizontal=True, vertical_alignment="center"):
        caption(_KINDS[explanation.kind])
        download_csv(lambda: pd.DataFrame(map(dict, explanation.contributions)), "contributions")


def why(asking: Asking) -> None:
    with controls.row():
        run = controls.pick_run("Why did", asking.runs, "run")
        items = item_choices(views.user_list(run, asking.user, asking.k))
        item = items.get(st.selectbox("give this user", items, key="why", bind="query-params") or "")
        if item is not None and maps.kinds_of(run):
            session.link(
                "embeddings", "On the map", ":material/scatter_plot:", run=run.label, item=item, user=asking.user_id
            )
    if item is None:
        finding(f"{run.label} has no list for this user.")
    elif explanation := asking.ask(run, "explain", item=item):
        finding(explanation.sentence)
        _show(explanation)
        if explanation.contributions and (links := asking.ask(run, "flow", k=min(asking.k, _FLOW_LENGTH))):
            chart(
                charts.flow(links, explanation.kind),
                "Each listed item is linked to the three history items that rank first for it, in proportion.",
            )


def why_not(asking: Asking) -> None:
    dataset = asking.runs[0].dataset
    with controls.row():
        run = controls.pick_run("Why did", asking.runs, "run")
        found = controls.find_item(dataset, "not give this user")
    missed = views.held_out(dataset, asking.user)
    missed = missed[~missed["item"].isin(views.user_list(run, asking.user, asking.k)["item"])]
    if found is None and missed.empty:
        caption("Search for any item.")
        return
    item = missed["item"].iloc[0] if found is None else dataset.items["id"].iloc[found]
    if answer := asking.ask(run, "why_not", item=item, k=asking.k):
        finding("This user went on to have an item that the list missed." * (found is None), answer.sentence)
        if answer.explanation:
            _show(answer.explanation, against=answer.rank > asking.k)


def _items_to_add(asking: Asking) -> list[str]:
    """Those already added stay among the options, whatever is searched for next."""
    dataset = asking.runs[0].dataset
    query = st.text_input(
        "Search for items to add", placeholder="A title or an id", icon=":material/search:", width=240
    )
    found = describing.search(dataset.items["id"], dataset.titles, dataset.test.popularity, query)
    key = f"add:{dataset.name}"
    ids = list(dict.fromkeys([*st.session_state.get(key, []), *dataset.items["id"].iloc[found]]))
    rows = describing.describe_items(dataset, dataset.find("item", pa.array(ids, pa.string())))
    titles = {id: label for label, id in item_choices(rows).items()}
    return st.multiselect("Add", ids, format_func=titles.__getitem__, key=key, placeholder="Nothing")


def what_if_tab(asking: Asking) -> None:
    dataset, removal_key = asking.runs[0].dataset, f"remove:{asking.runs[0].dataset.name}:{asking.user}"
    with controls.row():
        run = controls.pick_run("In", asking.runs, "run", width=170)
        is_new = controls.segments("For", {"this": "This user", "new": "A new user"}, "for") == "new"
        own = {id: label for label, id in item_choices(views.history(dataset, asking.user, run.refit)).items()}
        removed = (
            []
            if is_new
            else st.multiselect("Remove", own, format_func=own.__getitem__, key=removal_key, placeholder="Nothing")
        )
    with controls.row():
        added = _items_to_add(asking)
    if is_new and not added:
        caption("Add a few titles to see what someone who has only those would get.")
        return
    rows = asking.ask(run, "what_if", user=None if is_new else asking.user_id, remove=removed, add=added, k=asking.k)
    if rows is None:
        return
    rows = rows.assign(move=views.movements(rows, asking.k))
    if (removed or added) and not is_new:
        finding(f"{count(rows['move'].str.startswith('left').sum(), 'item')} of the top {asking.k} left it.")
    columns = {
        "rank": number("#", "%d", width=44),
        **item_columns(**{} if is_new else {"move": "Change"}, score=number("Score", "%.3g")),
    }
    table(rows, "what if", columns, 2 * asking.k, ("title", on_the_map), label_length=70)
    caption(
        supervisor().ask(run, "approximation") or "The model's parameters stay fixed; only this history changes.",
        "Removed items do not become candidates." * (not dataset.info.recipe.repeats),
    )
    if not is_new:
        _smallest_removal(asking, run, removal_key)


def _smallest_removal(asking: Asking, run: Run, removal_key: str) -> None:
    items = item_choices(views.user_list(run, asking.user, asking.k))
    label = st.selectbox("What would it take to drop", items, None, placeholder="Choose an item of the list", width=460)
    if label and (removal := asking.ask(run, "smallest_removal", item=items[label], k=asking.k)):
        finding(removal.sentence)
        if removal.items:
            st.button(
                "Try it above",
                on_click=controls.set_state,
                kwargs={removal_key: removal.items, f"add:{run.dataset.name}": []},
            )


def trust(asking: Asking) -> None:
    runs = [run for run in asking.runs if run.can_score and not run.is_baseline]
    if not runs:
        caption("The deletion test needs a personal model that can score again.")
    done = [run for run in runs if (run.folder / what_if.FIDELITY_FILE).exists()]
    live.wait_for(
        [supervisor().queue.submit(tasks.deletion_job(run)) for run in runs if run not in done],
        "Deleting history items and scoring again.",
    )
    for column, run in zip(st.columns(len(done), gap="medium") if done else [], done, strict=True):
        with column:
            rows = run.deletion_test()
            chart(charts.deletions(rows, run.label, fidelity.K), key=f"deletions:{run.id}")
            finding(what_if.deletion_sentence(run))
            caption(supervisor().ask(run, "approximation"))
            download_csv(rows, f"deletion test of {run.label}")
    if done:
        caption(
            f"For each sampled user, one item of their top {fidelity.K} is drawn at random. Occlusion wins "
            "at one item by construction."
        )


def from_an_item(asking: Asking) -> None:
    dataset = asking.runs[0].dataset
    item = controls.find_item(dataset)
    item = int(np.argmax(dataset.test.popularity)) if item is None else item
    finding(f"{dataset.titles.iloc[item]} had {count(dataset.test.popularity[item], 'user')} before the test.")
    for column, run in zip(st.columns(len(asking.runs)), asking.runs, strict=True):
        with column:
            if "item" not in maps.kinds_of(run):
                caption(f"{run.label} has no notion of near items.")
            elif maps.needs_vectors(run):
                live.wait_for([supervisor().queue.submit(tasks.vectors_job(run))], "Making vectors from the weights.")
            else:
                columns = {
                    "title": f"Nearest in {run.label}",
                    "nearness": number(run.info.geometry.capitalize(), "%.2f", width=60),
                }
                table(
                    maps.item_neighbours(run, item),
                    f"nearest in {run.id}",
                    columns,
                    10,
                    ("title", lambda row: controls.set_state(item=row["item"])),
                    download=False,
                    label_length=110 // len(asking.runs),
                )
            users = views.receivers(run, item, asking.k)
            finding(
                f"{run.label} puts it in the top {asking.k} of {count(len(users), 'user')}, and "
                f"{users['hit'].sum():,} of them went on to have it."
            )
            if len(users):
                columns = {"user": "User", "rank": whole("Place"), "marks": ""}
                shown = users.head(200).assign(marks=lambda rows: np.where(rows["hit"], "✓ hit", ""))
                table(
                    shown,
                    f"users of {run.id}",
                    columns,
                    6,
                    ("user", lambda row: controls.set_state(user=row["user"])),
                    download=False,
                )


QUESTIONS = {
    "Why this item?": why,
    "Why not?": why_not,
    "What if?": what_if_tab,
    "Can I trust this?": trust,
    "From an item": from_an_item,
}
