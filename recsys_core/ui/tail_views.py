"""The tabs of the Long tail page."""

import numpy as np
import pandas as pd
import streamlit as st

from recsys_core.charts import accuracy
from recsys_core.charts import tradeoff as charts
from recsys_core.charts.style import POPULARITY_AXIS
from recsys_core.evaluation.buckets import NEVER_SEEN, Buckets
from recsys_core.evaluation.tradeoff import K
from recsys_core.models.protocf import ProtoCf
from recsys_core.text import count, listed, percent
from recsys_core.ui import compare_tabs, controls, live, session, study_views
from recsys_core.ui.elements import (
    chart,
    download_csv,
    end_page,
    finding,
    item_columns,
    number,
    plain,
    share,
    table,
    whole,
)
from recsys_core.ui.hosting import supervisor
from recsys_core.workspace import findings, studies, tasks
from recsys_core.workspace.comparison import Breakdown
from recsys_core.workspace.prototypes import Ranked
from recsys_core.workspace.run import Run
from recsys_core.workspace.tradeoff import TradeOff, describe_point, is_traced

_SHOTS = Buckets.at([2, 3, 6, 11, 20])
_MOST_METHODS = 4


def _without(breakdown: Breakdown, *buckets: str) -> pd.DataFrame:
    return breakdown.table[~breakdown.table["bucket"].isin(buckets)]


def problem(chosen: session.Selection) -> None:
    comparison = controls.comparison(controls.like_with_like(chosen.runs), "recall", K)
    finding(findings.concentration(chosen.dataset, chosen.tail_edge), findings.tail_gap(comparison))
    left, right = st.columns([3, 2], gap="medium")
    with left:
        compare_tabs.bucket_chart(comparison, comparison.by_popularity(None, 2), 2, "whole")
    with right:
        if apart := compare_tabs.breakdown_when_ready(comparison, Buckets.at([chosen.tail_edge]), 3):
            figure = accuracy.by_bucket(
                _without(apart, NEVER_SEEN),
                chosen.styles,
                "Head and tail, each ranked alone",
                f"Recall@{K}",
                POPULARITY_AXIS,
                joined=False,
            )
            chart(
                figure,
                "Protocol 3. A model that does well here but not on the left knows the tail, and does not show it.",
            )
    shots = _without(comparison.by_popularity(_SHOTS, 2), NEVER_SEEN, _SHOTS.labels[0]).iloc[::-1]
    shots = shots.sort_values(
        "run", key=lambda runs: runs.map([run.label for run in comparison.runs].index), kind="stable"
    )
    chart(
        accuracy.by_bucket(
            shots,
            chosen.styles,
            "How many users does an item need before it is found?",
            f"Item recall@{K}",
            "The item's users before the test",
        ),
        "Protocol 2, within the tail. Whiskers are 95% intervals over items.",
    )
    download_csv(shots, "recall by shots")


def _offer_protocf(runs: list[Run], reason: str) -> list[Run]:
    own = [run for run in runs if run.info.model == ProtoCf.name and run.can_score and not run.info.parent]
    if not own:
        live.offer_training([ProtoCf.name], reason, refit=all(run.refit for run in runs))
    return own


def trade_off(chosen: session.Selection) -> None:
    answer = st.container()
    with controls.row():
        runs = [
            run
            for run in controls.like_with_like(chosen.all_runs, baselines=False)
            if run.can_score and not run.info.parent and not run.is_baseline
        ]
        with answer:
            own = _offer_protocf(
                runs, "ProtoCF is built for the tail. Any other run can take part through a popularity penalty."
            )
        others = [run for run in runs if run not in own]
        best = controls.comparison(others, "recall", K).ranked_runs()[:1] if others and not own else []
        by_label = {run.label: run for run in runs}
        labels = st.multiselect(
            "Runs",
            by_label,
            [run.label for run in own[:1] + best],
            max_selections=_MOST_METHODS,
        )
        picked = [by_label[label] for label in labels]
        ready = [run for run in picked if is_traced(run)]
        with answer:
            jobs = [supervisor().queue.submit(tasks.tracing_job(run)) for run in picked if run not in ready]
            live.wait_for(jobs, f"Ranking under every penalty for {count(len(jobs), 'run')}.")
        if not picked:
            st.caption("Choose at least one run that is not a baseline.")
        if not ready:
            end_page()
        trade = TradeOff(ready, chosen.tail_edge)
        start = st.selectbox("Starting from", trade.starts, width=200)
        budget = (
            st.slider(
                "Lose at most, overall", 0.0, 20.0, 2.0, 0.5, "%.1f%%", key="budget", bind="query-params", width=220
            )
            / 100
        )
        on_test = st.segmented_control("Curves on", ["Test", "Validation"], default="Test", required=True) == "Test"
    if not trade.table["validation_tail"].any():
        finding(
            f"No method finds any validation item with fewer than {count(chosen.tail_edge, 'user')}, so "
            "there is nothing to trade."
        )
        return
    allowed = trade.within(budget, start)
    point = allowed.iloc[0]
    with answer:
        finding(trade.sentence(point, start))
    chart(
        charts.tradeoff(trade.table, chosen.styles, trade.starts[start], point, budget, on_test),
        "Up and to the right is better. Any boost to rare items raises tail recall, so a method is only "
        "worth having where its curve lies above the plain penalty's.",
    )
    _choice(trade, allowed, start)
    _changed_lists(trade, point, start)


def _choice(trade: TradeOff, allowed: pd.DataFrame, start: str) -> None:
    point = allowed.iloc[0]
    run, blend = trade.runs[point["run"]], None if np.isnan(point["blend"]) else float(point["blend"])
    st.subheader("The choice, on the test part", anchor=False)
    columns = {
        "bucket": "Measure",
        "run": "",
        "value": number("Mean"),
        "low": number("95% from"),
        "high": number("to"),
        "hits": whole("Hits"),
    }
    table(trade.test(point, start).table.sort_values("bucket", kind="stable"), "choice", columns, download=False)
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("Save it as a run", type="primary", icon=":material/save:"):
            job = supervisor().queue.submit(tasks.reranking_job(run, float(point["penalty"]), blend))
            session.notify(f"Saving {job.label}. It will be on every page.")
            st.rerun()
        download_csv(trade.table.drop(columns="point"), "trade-off", "All curves as CSV")
    with st.expander("Each method's best within the budget"):
        columns = {
            "method": "Method",
            "at": "At",
            "validation_tail": number("Tail, validation"),
            "tail": number("Tail, test"),
            "overall": number("Overall, test"),
            "tail_share": share("Tail share"),
            "coverage": share("Coverage"),
        }
        table(allowed.assign(at=allowed.apply(describe_point, axis=1)), "best within the budget", columns)


def _changed_lists(trade: TradeOff, point: pd.Series, start: str) -> None:
    if not (changes := trade.changed_lists(point, start)):
        return
    st.subheader("Lists that change", anchor=False)
    user = st.selectbox("User", changes, width=200, help="Of a sample of users, those who gain the most tail hits.")
    rows = changes[user].assign(marks=np.where(changes[user]["hit"], "✓ hit", ""))
    for column, change in zip(st.columns(2), ("enters", "leaves"), strict=True):
        with column:
            columns = {"rank": number("#", "%d", width=36), **item_columns(marks="")} | {
                "title": f"What {change} the top {K}"
            }
            table(
                rows[rows["change"] == change],
                change,
                columns,
                8,
                ("title", _open_item),
                download=False,
                label_length=40,
            )


def _open_item(row: pd.Series) -> None:
    session.go_to("embeddings", item=row["item"])


def one_item(chosen: session.Selection) -> None:
    dataset, own = chosen.dataset, _offer_protocf(chosen.all_runs, "Only ProtoCF has prototypes to open.")
    if not own:
        return
    with controls.row():
        run = controls.pick_run("Run", own, "run", width=200)
        is_new = st.segmented_control("Item", ["Known", "New"], default="Known", required=True) == "New"
        if is_new:
            users = tuple(
                filter(
                    None,
                    map(
                        str.strip,
                        st.text_input(
                            "Its first users", ", ".join(dataset.users["id"][:2]), help="Ids, with commas between them."
                        ).split(","),
                    ),
                )
            )
            asked, title = {"users": users}, "This new item"
        else:
            found = controls.find_item(dataset)
            item = int(np.abs(dataset.validation.history.popularity - 5).argmin()) if found is None else found
            asked, title = {"item": dataset.items["id"].iloc[item]}, dataset.titles.iloc[item]
    with st.spinner("Asking the model"):
        made = supervisor().ask(run, "prototype", **asked)
    gate = f"The gate takes {percent(made.gate)} from their mean, and the rest from the groups." if made.groups else ""
    alone = "It has no base vector, so the few-shot term alone scores it. Nothing was refitted." * is_new
    finding(
        f"{title} gets its prototype from {count(len(made.support), 'user')}: {listed(made.support, most=8)}.",
        gate,
        alone,
    )
    left, right = st.columns(2, gap="medium")
    with left:
        if is_new:
            _ranked(made.audience, "user", "The users to show it to first")
        else:
            _ranked(made.under_base, "item", "Nearest under the base")
    with right:
        _ranked(made.under_prototype, "item", "Nearest under the prototype")
    if made.groups:
        chart(
            charts.attention(made.groups),
            "Each group is named by the popular items whose prototypes are nearest to it.",
        )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("Open a support user:", width="content")
        for user in made.support[:8]:
            session.link("explain", plain(user), ":material/person:", user=user)


def _ranked(rows: Ranked, kind: str, heading: str) -> None:
    def follow(row: pd.Series) -> None:
        controls.set_state(item=row["id"]) if kind == "item" else session.go_to("explain", user=row["id"])

    frame = pd.DataFrame(rows, columns=["id", "title", "cosine"])
    table(
        frame,
        heading,
        {"title": heading, "cosine": number("Cosine", "%.2f", width=60)},
        action=("title", follow),
        download=False,
        label_length=44,
    )


def tail_studies(chosen: session.Selection) -> None:
    by_title = {study.title: study for study in studies.ready_made().values() if study.measure == "tail"}
    study_views.show_study(
        chosen.dataset,
        chosen.all_runs,
        by_title[st.selectbox("Study", by_title, key="study", bind="query-params", width=460)],
    )
