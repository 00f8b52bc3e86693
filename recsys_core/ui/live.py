"""Jobs on the page: progress, curves and cancelling, and a redraw when one that the page waits for ends."""

from typing import Any

import streamlit as st

from recsys_core.charts.learning import learning_curves
from recsys_core.charts.style import ACCENT, RunStyle
from recsys_core.progress import Point
from recsys_core.text import count, listed
from recsys_core.ui import session
from recsys_core.ui.elements import caption, chart, plain
from recsys_core.ui.hosting import supervisor
from recsys_core.workspace.jobs import Job


def training_jobs(dataset: str | None = None) -> list[Job]:
    return [job for job in supervisor().queue.jobs() if job.lane == "trainer" and dataset in (None, job.dataset)]


def _active_ids(jobs: list[Job]) -> set[str]:
    return {job.id for job in jobs if job.state != "failed"}


def begin() -> None:
    """Call before reading the runs, so that a job that ends in between still brings a redraw."""
    st.session_state["awaited"] = _active_ids(training_jobs())


def expect(jobs: list[Job]) -> None:
    """Redraw when any of these ends, even if that is before this page has been drawn."""
    st.session_state["awaited"] |= _active_ids(jobs)


def status() -> None:
    """The one poller. It runs only while there is something to wait for."""
    expect(training_jobs())
    st.fragment(_status, run_every=0.5 if st.session_state["awaited"] else None)()


def _status() -> None:
    jobs = supervisor().queue.jobs()
    if st.session_state["awaited"] - _active_ids(jobs):
        st.rerun()
    training = [job for job in jobs if job.lane == "trainer"]
    if active := [job for job in training if job.state != "failed"]:
        waiting = f", {len(active) - 1} more queued" if len(active) > 1 else ""
        st.progress(active[0].share, plain(f"{'Training ' * (active[0].task == 'train')}{active[0].label}{waiting}"))
    if failed := len(training) - len(active):
        session.link("models", f"{count(failed, 'job')} failed", ":material/error:")


def wait_for(jobs: list[Job], message: str) -> None:
    """Stand in for a result that these jobs will bring."""
    expect(jobs)
    for job in jobs:
        if job.state == "failed":
            _failure(job, "Try again")
    if _active_ids(jobs):
        st.info(plain(message), icon="spinner")
        if others := [job.id for job in jobs if job.task != "train"]:
            _progress(others)


@st.fragment(run_every=1)
def _progress(ids: list[str]) -> None:
    """Training shows its progress in the sidebar; other work shows it where its result will be."""
    for job in filter(None, map(supervisor().queue.get, ids)):
        if job.state == "running" and job.message != "Starting":
            st.progress(job.share, plain(f"{job.label}. {job.message}"))


def _failure(job: Job, button: str) -> None:
    st.error(plain(f"{job.label} failed. {job.message}"))
    st.button(button, key=f"{button}:{job.id}", on_click=supervisor().queue.cancel, args=(job.id,))


def queue_panel() -> None:
    jobs = training_jobs()
    for job in jobs:
        if job.state == "failed":
            _failure(job, "Dismiss")
    if _active_ids(jobs):
        _running_jobs()


@st.fragment(run_every=1)
def _running_jobs() -> None:
    queue = supervisor().queue
    jobs = [job for job in training_jobs() if job.state != "failed"]
    if not jobs:
        return
    first, *waiting = jobs
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            doing = "Cancelling" if queue.is_cancelled(first.id) else first.message or "Waiting for the worker"
            st.progress(first.share, f"**{plain(first.label)}** on {plain(first.dataset)}. {plain(doing)}")
            st.button("Cancel", key=f"cancel:{first.id}", on_click=queue.cancel, args=(first.id,))
        curves(first.curve, RunStyle(ACCENT, "circle"), "live", 220)
        if waiting:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.caption("Queued:", width="content")
                for job in waiting:
                    label: dict[str, Any] = {
                        "icon": ":material/close:",
                        "icon_position": "right",
                        "size": "small",
                        "help": "Take it off the queue",
                    }
                    st.button(plain(job.label), key=f"cancel:{job.id}", on_click=queue.cancel, args=(job.id,), **label)


def curves(curve: list[Point], style: RunStyle, key: str, height: int = 280) -> None:
    figures = [
        figure for field in ("loss", "validation") if (figure := learning_curves({key: (curve, style)}, field, height))
    ]
    for n, (column, figure) in enumerate(zip(st.columns(2) if figures else [], figures, strict=False)):
        with column:
            chart(figure, key=f"curve:{key}:{n}")


def offer_training(models: list[str], reason: str, **settings: Any) -> None:
    """What an empty page shows: the button that fills it, or the wait for what is already queued."""
    dataset = session.selection().dataset
    queued = [job for job in training_jobs(dataset.name) if job.arguments.get("model") in models]
    if queued:
        wait_for(queued, f"{reason} Training {listed(job.label for job in queued)}; this page fills by itself.")
        return
    caption(reason)
    if st.button(f"Train {listed(models)}", type="primary", icon=":material/play_arrow:"):
        for model in models:
            supervisor().train(dataset, model, settings)
        st.rerun()
