"""The tabs of the In practice page. Each takes the chosen run."""

from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from recsys_core.charts import practice as charts
from recsys_core.charts.augmentations import before_and_after
from recsys_core.practice import exploration, search
from recsys_core.practice.cold_start import USER_K
from recsys_core.text import duration
from recsys_core.ui import controls, live, session, user_views
from recsys_core.ui.elements import caption, chart, download, download_csv, finding, plain
from recsys_core.ui.hosting import supervisor
from recsys_core.workspace import conclusions, experiments, exploring, publishing, tasks, views
from recsys_core.workspace.jobs import Job
from recsys_core.workspace.run import Run


def _start(job: Job, label: str) -> None:
    """A button that queues the job, or the wait for it."""
    if queued := supervisor().queue.get(job.id):
        live.wait_for([queued], f"{job.label}; this page fills by itself.")
    elif st.button(label, type="primary", icon=":material/play_arrow:", key=f"start:{job.id}"):
        supervisor().queue.submit(job)
        st.rerun()


def _results(run: Run, name: str) -> pd.DataFrame | None:
    if reason := experiments.experiment_obstacle(run, name):
        st.info(plain(reason))
    elif experiments.is_done(run, name):
        return run.experiment(name)
    else:
        _start(
            tasks.experiment_job(run, name), f"Measure it, about {duration(experiments.expected_seconds(run, name))}"
        )
    return None


def _side_by_side(*figures: go.Figure) -> None:
    for column, figure in zip(st.columns(len(figures), gap="medium"), figures, strict=True):
        with column:
            chart(figure, key=f"{figure.layout.title.text}:{figure.layout.xaxis.title.text}")


def cold_start(run: Run) -> None:
    of_users = controls.segments("What is new", {"users": "Users", "items": "Items"}, "new") == "users"
    how = (
        "Some users are hidden, the run is fitted without them, and it then reads their first items. They "
        "are judged on the items after their tenth."
        if of_users
        else "Some items are hidden, and each user is shown the tenth of them that a method ranks first. "
        "They are judged on the users after their tenth."
    )
    if (rows := _results(run, "new-users" if of_users else "new-items")) is None:
        caption(how)
        return
    finding(conclusions.cold_start(rows, "a user" if of_users else "an item"))
    title, measure = (
        ("How soon is a new user served?", f"NDCG@{USER_K}")
        if of_users
        else ("How soon does a new item find its users?", "Share of an item's later users who get it")
    )
    chart(
        charts.cold_start(rows, title, measure),
        f"{how} Whiskers are 95% intervals over {rows['n'].iloc[0]:,} hidden {'users' if of_users else 'items'}.",
    )
    download_csv(rows, "cold start")


def diversity(run: Run) -> None:
    dataset, answer = controls.comparison([run]).dataset, st.container()
    with controls.row():
        rules: dict[str, Any] = {
            "relevance": st.slider(
                "MMR: weight of the score",
                0.0,
                1.0,
                0.7,
                0.05,
                key="relevance",
                bind="query-params",
                width=220,
                help="The rest is on being unlike the items above. 1 is off.",
            ),
            "cap": st.number_input(
                "Most of one category",
                1,
                100,
                None,
                placeholder="No cap",
                disabled=not dataset.categories[1],
                width=170,
            ),
            "duplicates": st.number_input(
                "Duplicate limit",
                0.05,
                1.0,
                None,
                0.05,
                placeholder="Keep them",
                width=170,
                help="The cosine between two items' words and labels, or else their users.",
            ),
            "k": st.number_input("List length K", 2, 100, 10, key="length", bind="query-params", width=130),
        }
    rules["cap"] = rules["cap"] if dataset.categories[1] else None
    with st.spinner("Re-ranking"):
        rows = (
            supervisor()
            .ask(run, "diversity_curves", **rules)
            .astype(dict.fromkeys(("value", "low", "high", "diversity", "coverage"), float))
        )
    with answer:
        finding(conclusions.diversity(rows))
    _side_by_side(*(charts.diversity(rows, against, f"NDCG@{rules['k']}") for against in ("diversity", "coverage")))
    with st.container(horizontal=True, vertical_alignment="center"):
        caption(
            "Each rule reorders the run's top 100. The whisker is your setting's 95% interval. These are test results, "
            "so a setting picked here will look a little better than it is."
        )
        download_csv(rows, "diversity")
    with controls.row():
        user = dataset.users["id"].iloc[
            user_views.choose_user(st, dataset, views.example_users([run], views.STARTS[0], 10, 20))
        ]
        if st.button(
            "Save this setting as a run", type="primary", icon=":material/save:", disabled=bool(run.info.diversity)
        ):
            supervisor().queue.submit(tasks.diversifying_job(run, rules))
            session.notify("Saving the run. It will be on every page.")
            st.rerun()
    lists = supervisor().ask(run, "diversified_list", user=user, **rules)
    marked = list(zip(lists["item"], lists["hit"].map({True: "✓ ", False: ""}) + lists["title"], strict=True))
    n_before = int((lists["side"] == "before").sum())
    chart(
        before_and_after(marked[:n_before], marked[n_before:], "One user's list", 56),
        "✓ marks an item that the user went on to have.",
    )


def exploring_tab(run: Run) -> None:
    answer = st.container()
    with controls.row():
        slots = st.slider("Random slots", 1, exploration.SLOTS, 1, key="slots", bind="query-params", width=200)
        boldness = st.select_slider(
            "UCB's boldness", (0.01, 0.02, 0.05, 0.1, 0.3, 1.0), 0.05, width=200, help="1 is plain UCB1."
        )
    with st.spinner("Simulating"):
        rows = supervisor().ask(
            run, "explore", random_slots=slots, boldness=boldness, tail_edge=session.selection().tail_edge
        )
    with answer:
        finding(conclusions.exploration(rows))
        caption(
            f"This is a simulation, not a measurement. One shelf of {exploration.SLOTS} is filled from the "
            f"{exploring.CANDIDATES} items that {run.label} lists most "
            f"and {exploring.NEW_ITEMS} new ones, and {exploration.VISITORS} visitors see it in each round. "
            "An item's true click rate is the share of test users who had it, "
            "which the run never saw; the run only gives the first guess. Bands are 95% intervals over "
            f"{exploration.REPEATS} repeats."
        )
    _side_by_side(charts.exploration(rows, "reward"), charts.exploration(rows, "regret"))
    _side_by_side(charts.exploration(rows, "tail"), charts.narrowing(rows))
    download_csv(rows, "exploration")


def _publish(run: Run) -> None:
    caption(
        "A refit on the whole log gives every user's list, every item's neighbours, and lists for new "
        "users, all in your own ids."
    )
    with controls.row():
        suffix = controls.segments("Format", {".sqlite": "SQLite", ".parquet": "Parquet", ".csv": "CSV"}, "format")
        k = st.number_input("List length", 1, 100, 20, width=130)
        if run.info.origin != "built-in":
            st.info(plain(f"{run.label} holds no model to refit."))
        elif (bundle := publishing.bundle_path(run, suffix, k)).exists():
            download(bundle.read_bytes, f"{run.label} {suffix}", "zip", "Download", type="primary")
        else:
            _start(tasks.publishing_job(run, suffix, k), "Refit and write the files")
    if suffix == ".csv":
        caption(
            "This CSV is for spreadsheets: an id that would run as a formula gets an apostrophe. tailscope "
            "publish writes ids exactly."
        )


def serving(run: Run) -> None:
    st.subheader("Publish", anchor=False)
    _publish(run)
    st.subheader("Is an approximate index worth it?", anchor=False)
    if not search.has_faiss():
        st.info("This needs FAISS, which is optional: `pip install faiss-cpu`")
    elif (rows := _results(run, "indexes")) is not None:
        finding(conclusions.indexes(rows))
        _side_by_side(charts.indexes(rows, "milliseconds"), charts.indexes(rows, "bytes"))
        caption("IVF searches only the cells nearest to the user. Each point doubles their number.")
    st.subheader("How much of the log is needed?", anchor=False)
    if (rows := _results(run, "sampling")) is not None:
        finding(conclusions.sampling(rows))
        _side_by_side(
            *charts.accuracy_and_cost(
                rows, "share", "Share of the events, drawn at random", "seconds", "Seconds to fit"
            )
        )
    st.subheader("How many candidates does the ranker need?", anchor=False)
    staged = [
        one for one in (run, *session.selection().all_runs) if not experiments.experiment_obstacle(one, "candidates")
    ]
    if not staged:
        live.offer_training(["two-stage"], "This needs a two-stage run.")
    elif (rows := _results(staged[0], "candidates")) is not None:
        finding(f"In {staged[0].label},", conclusions.candidates(rows))
        _side_by_side(
            *charts.accuracy_and_cost(
                rows, "candidates", "Candidates from stage one", "milliseconds", "Milliseconds for each user"
            )
        )
