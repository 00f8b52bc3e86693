"""A dataset on the page: its size, its ledger and its shape."""

from typing import Any

import pandas as pd
import streamlit as st

from recsys_core.charts import data as charts
from recsys_core.datasets import describing
from recsys_core.datasets.dataset import Dataset
from recsys_core.evaluation.buckets import Buckets
from recsys_core.evaluation.exposure import gini
from recsys_core.evaluation.reach import Reach
from recsys_core.text import count
from recsys_core.ui import controls, session
from recsys_core.ui.elements import caption, chart, download_csv, finding, plain, share, table, whole
from recsys_core.ui.hosting import supervisor
from recsys_core.workspace import findings
from recsys_core.workspace.dataset_store import DEMO
from recsys_core.workspace.removal import dataset_loss


def counts(dataset: Dataset) -> None:
    info = dataset.info
    figures = {
        "Users": f"{info.users:,}",
        "Items": f"{info.items:,}",
        "Interactions": f"{info.interactions:,}",
        "Split": info.split + (", repeats" if info.recipe.repeats else ""),
    }
    helps = {"Interactions": "Distinct pairs of a user and an item.", "Split": plain(describing.split_summary(dataset))}
    for column, (label, value) in zip(st.columns(len(figures)), figures.items(), strict=True):
        column.metric(label, value, help=helps.get(label), border=True)


def long_tail(dataset: Dataset, buckets: Buckets, logarithmic: bool, height: int = 380) -> pd.DataFrame:
    shares = describing.group_shares(dataset, buckets.of(dataset.test.popularity), buckets.labels)

    def open_item() -> None:
        points: Any = st.session_state["long tail"].selection.points
        if points:
            session.go_to("embeddings", item=points[0]["customdata"])

    chart(
        charts.long_tail(describing.long_tail(dataset), shares, logarithmic, height),
        "Counts are from before the test. Hover for titles, and click to find an item on the map.",
        key="long tail",
        on_select=open_item,
        selection_mode="points",
    )
    return shares


def shape(dataset: Dataset, tail_edge: int) -> None:
    finding(findings.concentration(dataset, tail_edge))
    with controls.row():
        buckets = controls.buckets(dataset.test.popularity)
        logarithmic = st.toggle("Log scale", True, key="log", **controls.KEPT)
    columns = {
        "bucket": "Users of the item",
        "items": whole("Items"),
        "item_share": share("Of the catalogue"),
        "interaction_share": share("Of interactions"),
        "revenue_share": share("Of revenue"),
        "targets": whole("Test items"),
    }
    table(long_tail(dataset, buckets, logarithmic), "buckets", columns)
    by_category = describing.tail_by_category(dataset, tail_edge)
    views = [
        "Lorenz curve",
        "User activity",
        *["Categories"] * bool(len(by_category)),
        *["Over time"] * dataset.has_times,
    ]
    view = st.segmented_control("More views", views, default=views[0], required=True, key="view", bind="query-params")
    if view == "Lorenz curve":
        figure = charts.lorenz(describing.lorenz(dataset), gini(dataset.test.history.popularity))
        chart(figure, "The further the curve sags below the dotted line, the more a few items take.")
    elif view == "User activity":
        chart(charts.activity(describing.activity(dataset)), "Each bar spans twice the lengths of the one before.")
    elif view == "Categories":
        tail = f"The tail is the items with fewer than {count(tail_edge, 'user')}."
        chart(charts.tail_by_category(by_category), f"The largest categories. {tail}")
    else:
        chart(charts.volume(*describing.volume(dataset)), describing.split_summary(dataset))


def ledger(dataset: Dataset, download: bool = True) -> None:
    columns = {"step": "Step", "rows": whole("Rows"), "users": whole("Users"), "items": whole("Items")}
    table(describing.ledger_table(dataset), "ledger", columns, download=download)
    if drops := dataset.info.ledger.drops:
        with st.expander("Examples of what was dropped"):
            st.text(
                "\n\n".join("\n".join([f"{drop.reason}:", *(f"   {row}" for row in drop.examples)]) for drop in drops)
            )
    for note in dataset.info.ledger.notes:
        caption(note)


def split_story(dataset: Dataset) -> None:
    reach = Reach.of(dataset.test)
    for warning in reach.warnings:
        st.warning(plain(warning), icon=":material/warning:")
    finding(describing.split_summary(dataset), reach.summary)


def record(dataset: Dataset) -> None:
    finding(f"Read from {dataset.info.source}. Columns: {describing.column_summary(dataset)}")
    caption(dataset.info.credit)
    st.subheader("Ledger", anchor=False)
    ledger(dataset)
    st.subheader("Split", anchor=False)
    split_story(dataset)
    with controls.row():
        for part, name in enumerate(("Training", "Validation", "Test")):
            download_csv(lambda part=part: dataset.part_table(part), f"{dataset.name} {name}", name, type="secondary")  # type: ignore[misc]
    caption("To train another system on this very split, use tailscope export, which writes the ids untouched.")
    with st.popover("Delete this dataset", icon=":material/delete:"):
        finding(dataset_loss(supervisor().workspace, dataset.name))
        st.button("Delete", type="primary", key=f"delete:{dataset.name}", on_click=_delete, args=(dataset.name,))


@session.notifying_errors()
def _delete(name: str) -> None:
    supervisor().cancel_jobs_of(name)
    supervisor().workspace.remove_dataset(name)
    controls.set_state(dataset=DEMO, runs=[])
    session.notify(f"Deleted {name}.")
