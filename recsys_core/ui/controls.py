"""Controls that several pages have. Each keeps its value in the URL and from page to page."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import streamlit as st

from recsys_core.datasets import describing
from recsys_core.datasets.dataset import Dataset
from recsys_core.evaluation.buckets import BUCKET_RULES, MAX_BUCKETS, Buckets
from recsys_core.evaluation.metrics import METRIC_MEANINGS, METRIC_NAMES
from recsys_core.evaluation.protocols import PROTOCOLS
from recsys_core.ranking.lists import LIST_LENGTH
from recsys_core.text import shorten
from recsys_core.ui import live, session
from recsys_core.ui.elements import end_page, plain
from recsys_core.ui.hosting import supervisor
from recsys_core.workspace import findings
from recsys_core.workspace.comparison import Comparison
from recsys_core.workspace.run import Run
from recsys_core.workspace.summary import available_metrics

KEPT: dict[str, Any] = {"bind": "query-params", "persist_state": "session"}


def row() -> Any:
    return st.container(horizontal=True, vertical_alignment="bottom")


def segments(label: str, names: dict[str, str], key: str) -> str:
    """The first is the default."""
    return st.segmented_control(
        label,
        names,
        default=next(iter(names)),
        required=True,
        format_func=names.__getitem__,
        key=key,
        bind="query-params",
    )


def tabs(views: Mapping[str, Callable[[Any], None]], subject: object = None, key: str = "tab") -> None:
    """Only the open one is drawn. It is given the `subject`, or else the sidebar's selection."""
    for tab, show in zip(st.tabs(list(views), key=key, bind="query-params"), views.values(), strict=True):
        if tab.open:
            with tab:
                show(subject or session.selection())


def metric_and_k(dataset: Dataset) -> tuple[str, int]:
    metrics = available_metrics(dataset.has_prices)
    meanings = "\n".join(f"- **{METRIC_NAMES[metric]}**: {METRIC_MEANINGS[metric]}" for metric in metrics)
    metric = st.selectbox(
        "Metric", metrics, format_func=METRIC_NAMES.__getitem__, key="metric", help=meanings, width=160, **KEPT
    )
    k = st.number_input("List length K", 1, LIST_LENGTH, 20, key="k", width=130, **KEPT)
    return metric, k


def protocol(key: str = "protocol", default: int = 1, choices: tuple[int, ...] = (1, 2, 3, 4)) -> int:
    return st.selectbox(
        "Protocol",
        choices,
        index=choices.index(default),
        format_func=lambda number: f"{number}. {PROTOCOLS[number].name}",
        key=key,
        help="\n".join(f"- **{about.name}**: {about.question}" for about in PROTOCOLS.values()),
        width=210,
        **KEPT,
    )


def buckets(counts: np.ndarray, of: str = "items", default_rule: str = "interactions") -> Buckets:
    """`of` is "items" or "users"."""
    rules = BUCKET_RULES | {"items": f"Equal {of}"}
    key = "buckets" if of == "items" else "user_buckets"
    meaning = f"Groups of {of} with equal numbers of interactions, with equal numbers of {of}, or cut where you say."
    rule = st.selectbox(
        "Buckets", rules, list(rules).index(default_rule), rules.__getitem__, key, meaning, width=180, **KEPT
    )
    if rule != "threshold":
        return Buckets.equal(
            counts, st.number_input("How many", 2, MAX_BUCKETS, 5, key=f"{key}_n", width=120, **KEPT), rule
        )
    typed = st.text_input(
        "Edges", "5, 20, 100", key=f"{key}_edges", help="Each number starts a bucket.", width=150, **KEPT
    )
    edges = typed.replace(",", " ").split()
    if not all(edge.isdecimal() and len(edge) < 10 for edge in edges):
        st.error("Edges are whole numbers, such as 5, 20, 100.")
        end_page()
    return Buckets.at(map(int, edges))


def like_with_like(runs: list[Run], baselines: bool = True) -> list[Run]:
    """Runs with and without a refit know different histories, so only one kind is shown at a time."""
    kinds = {run.refit for run in runs if not run.is_baseline}
    refit = kinds != {False}
    if len(kinds) > 1:
        options = {"Training and validation": True, "Training alone": False}
        refit = options[st.selectbox("Runs fitted on", options, key="fitted_on", width=220, **KEPT)]
    if baselines and not refit:
        chosen = session.selection()
        live.expect(supervisor().ensure_baselines(chosen.dataset, chosen.all_runs, refit))
    return [run for run in runs if run.refit == refit]


def comparison(runs: list[Run], metric: str = "ndcg", k: int = 20) -> Comparison:
    """Says first what the figures cannot cover. Ends the page if there is nothing to compare yet."""
    chosen = session.selection()
    if not runs:
        live.wait_for(live.training_jobs(chosen.dataset.name), "Training the baselines; this page fills by itself.")
        end_page()
    result = Comparison(runs, k, metric, chosen.tail_edge)
    for warning in result.reach.warnings:
        st.warning(plain(warning), icon=":material/warning:")
    if note := findings.short_lists(result):
        st.info(plain(note))
    if not result.reach.evaluated_users:
        end_page()
    return result


def pick_run(label: str, runs: list[Run], key: str, default: Run | None = None, width: Any = 240) -> Run:
    by_label = {run.label: run for run in runs}
    index = runs.index(default) if default else 0
    return by_label[st.selectbox(label, by_label, index, key=key, bind="query-params", width=width)]


def find_item(dataset: Dataset, label: str = "Find an item") -> int | None:
    query = st.text_input(
        label, key="item", bind="query-params", placeholder="A title or an id", icon=":material/search:"
    )
    if not query.strip():
        return None
    found = describing.search(dataset.items["id"], dataset.titles, dataset.test.popularity, query).tolist()
    if not found:
        st.warning(plain(f"No item matches {shorten(query)}."))
        return None
    if len(found) == 1 or dataset.items["id"].iloc[found[0]] == query.strip():
        return int(found[0])
    names = {item: f"{dataset.titles.iloc[item]} · {dataset.items['id'].iloc[item]}" for item in found}
    return int(st.selectbox("Matches, most popular first", found, format_func=names.__getitem__))


def set_state(**values: object) -> None:
    st.session_state.update(values)
