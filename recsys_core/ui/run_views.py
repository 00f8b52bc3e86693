"""Stored runs: their list, their details, and bringing in others."""

import io
from typing import Any

import pandas as pd
import streamlit as st

from recsys_core.charts import learning
from recsys_core.datasets.dataset import Dataset
from recsys_core.ui import controls, live, session
from recsys_core.ui.elements import caption, chart, download, download_csv, finding, number, plain, table
from recsys_core.ui.hosting import supervisor
from recsys_core.workspace import findings
from recsys_core.workspace.exporting import pack_run
from recsys_core.workspace.removal import run_loss
from recsys_core.workspace.run import Run


def stored_runs(dataset: Dataset, runs: list[Run]) -> None:
    for id, problem in supervisor().workspace.runs_and_problems(dataset.name)[1].items():
        st.warning(plain(problem))
        _delete_button(dataset.name, id, id)
    if not runs:
        caption("No runs yet.")
        return
    fields = ["label", "model", "seed", "seconds", "validation_ndcg", "created", "id"]
    columns = {
        "label": "Run",
        "model": "Model",
        "seed": "Seed",
        "seconds": number("Took", "%.1f s"),
        "validation_ndcg": number("Validation NDCG@20", help="Only for runs that chose something on validation."),
        "created": st.column_config.DatetimeColumn("Made", format="distance"),
        "id": "Id",
    }
    frame = pd.DataFrame([run.info.model_dump(include=set(fields)) for run in runs], columns=fields)
    table(frame, "runs", columns, action=("label", lambda row: controls.set_state(run=row["label"])))
    with st.container(border=True):
        _details(runs)


def _details(runs: list[Run]) -> None:
    with controls.row():
        run = controls.pick_run("Run", runs, "run", runs[-1])
        with st.popover("Rename", icon=":material/edit:"):
            st.text_input("New name", run.label, key=f"rename:{run.id}")
            st.button("Save name", type="primary", on_click=_rename, args=(run,))
        download_csv(run.recommend, f"{run.label} lists", "Top 20 lists", type="secondary")
        about = "One file that any Tailscope with the same dataset can load."
        download(lambda: _packed(run), run.label, "zip", "Run file", help=about)
        _delete_button(run.info.dataset, run.id, run.label, run.is_baseline)
    if run.info.settings:
        caption(
            "Settings:",
            ", ".join(
                f"{name} = {round(value, 6) if isinstance(value, float) else value}"
                for name, value in run.info.settings.items()
                if value is not None
            ),
        )
    caption(*run.info.notes)
    if run.info.trials:
        _search(run)
    live.curves(run.info.curve, session.selection().styles[run.label], run.id)


def _search(run: Run) -> None:
    trials = pd.DataFrame([trial.settings | {"value": trial.value, "state": trial.state} for trial in run.info.trials])
    finding(findings.tuning_finding(run.info))
    left, right = st.columns(2, gap="medium")
    with right:
        name = st.segmented_control(
            "Setting",
            trials.columns[:-2],
            default=trials.columns[0],
            required=True,
            key=f"searched:{run.id}",
            label_visibility="collapsed",
        )
        chart(learning.search_by_setting(trials, name))
    with left:
        chart(
            learning.search_progress(trials),
            "The first trial is the starting settings. A hollow one was stopped early.",
        )
        download_csv(trials, "trials")


def _packed(run: Run) -> bytes:
    archive = io.BytesIO()
    pack_run(run.folder, archive)
    return archive.getvalue()


@session.notifying_errors()
def _rename(run: Run) -> None:
    label = supervisor().workspace.rename_run(run.id, st.session_state[f"rename:{run.id}"]).label
    controls.set_state(run=label, runs=[label if one == run.label else one for one in st.session_state["runs"]])


def _delete_button(dataset: str, id: str, label: str, disabled: bool = False) -> None:
    with st.popover(
        "Delete", icon=":material/delete:", disabled=disabled, key=f"delete:{id}", on_change="rerun"
    ) as box:
        if box.open:
            finding(run_loss(supervisor().workspace, id))
            st.button("Delete run", type="primary", key=f"sure:{id}", on_click=_delete, args=(dataset, id, label))


@session.notifying_errors()
def _delete(dataset: str, id: str, label: str) -> None:
    supervisor().cancel_jobs_of(dataset, id)
    supervisor().workspace.remove_run(id)
    session.notify(f"Deleted {label}.")


def bring_your_own(dataset: Dataset) -> None:
    workspace = supervisor().workspace
    left, right = st.columns([3, 2], gap="medium")
    with left, st.card("Import another system's lists", height="content"):
        finding(
            "Train your system on this dataset's training and validation parts, then upload its lists as "
            "user, item, rank or user, item, score."
        )
        session.link("data", "Download the split", tab="Ledger and split")
        lists = st.file_uploader("Lists")
        with st.expander("Vectors, for maps and similar items (optional)"):
            vectors: dict[str, Any] = {
                f"{kind}_vectors": st.file_uploader(f"{kind.capitalize()} vectors", help="An id, and then numbers.")
                for kind in ("item", "user")
            }
        with controls.row():
            name = st.text_input("Name", "production")
            pressed = st.button("Import", type="primary", disabled=lists is None)
        if pressed and lists:
            with st.spinner("Reading the lists"):
                _report(workspace.import_run(dataset, lists, name, **vectors), "Imported")
    with right, st.card("Load a saved run", height="content"):
        finding(
            "A run file from the Runs tab, or from tailscope save-run. It holds only data, and loading it "
            "executes nothing."
        )
        archive = st.file_uploader("Run file", "zip")
        if st.button("Load", disabled=archive is None) and archive:
            _report(workspace.load_run(archive), "Loaded")


def _report(run: Run, verb: str) -> None:
    st.success(plain(" ".join([f"{verb} {run.label} into {run.info.dataset}.", *run.info.notes])))
    if run.info.dataset == session.selection().dataset.name:
        session.link("compare", "Compare it")
