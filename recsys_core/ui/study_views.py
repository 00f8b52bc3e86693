"""Running a study, reading it, and building one."""

from typing import Any

import streamlit as st

from recsys_core.charts import studies as charts
from recsys_core.datasets.dataset import Dataset
from recsys_core.evaluation.buckets import TAIL_EDGE
from recsys_core.evaluation.metrics import METRIC_NAMES
from recsys_core.evaluation.tradeoff import OVERALL_RECALL, TAIL_RECALL
from recsys_core.registry import MODELS
from recsys_core.text import count, duration
from recsys_core.ui import controls, gain_views, live, session
from recsys_core.ui.elements import caption, chart, finding, number, plain, table, whole
from recsys_core.ui.hosting import supervisor
from recsys_core.workspace import studies, tasks
from recsys_core.workspace.fitting import expected_cost, obstacle
from recsys_core.workspace.run import Run
from recsys_core.workspace.studies import Cell, Study
from recsys_core.workspace.study_results import is_measured, published_table, study_table


def show_study(dataset: Dataset, runs: list[Run], study: Study) -> None:
    finding(study.about)
    queued = {job.makes: job for job in live.training_jobs(dataset.name)}
    begun = {run.id for run in runs} | queued.keys()
    study = studies.with_stored_seeds(dataset, study, begun)
    cells = studies.plan_study(dataset, study, begun)
    trained = studies.finished(cells, runs)
    with st.container():
        ids = dict.fromkeys(cell.plan.id for cell in cells)
        message = (
            f"{len({run.id for _, run in trained})} of {count(len(ids), 'run')} are done; this page fills by itself."
        )
        live.wait_for([queued[id] for id in ids if id in queued], message)
        if not ids.keys() <= begun:
            _offer(dataset, cells, begun, "Train {runs}, about {time}", "primary")
        unmeasured = [run for _, run in trained if not is_measured(run, study.measure)]
        live.wait_for(
            [supervisor().queue.submit(tasks.measuring_job(run, study.measure)) for run in unmeasured],
            "Measuring the runs.",
        )
    if done := [(cell, run) for cell, run in trained if run not in unmeasured]:
        if study.controls:
            gain_views.show_gains(study, cells, done)
        else:
            _results(study, done)
    if len(trained) == len(cells):
        more = studies.plan_study(dataset, studies.with_one_more_seed(study), begun)
        _offer(dataset, more, begun, "Add a seed: {runs}, about {time}", "secondary")
    caption(study.published)


def _offer(dataset: Dataset, cells: list[Cell], begun: set[str], label: str, type: Any) -> None:
    plans = {cell.plan.id: cell.plan for cell in cells if cell.plan.id not in begun}.values()
    seconds = sum(expected_cost(dataset, MODELS[plan.model](**plan.changed)).seconds for plan in plans)
    if st.button(
        label.format(runs=count(len(plans), "run"), time=duration(seconds)), type=type, icon=":material/play_arrow:"
    ):
        for plan in plans:
            supervisor().train(dataset, plan.model, plan.changed, plan.seed)
        st.rerun()


def _results(study: Study, done: list[tuple[Cell, Run]]) -> None:
    metric, k, measure = "ndcg", 20, "Share of the 10 nearest that Jaccard agrees with"
    if study.measure in ("accuracy", "sampled"):
        with controls.row():
            metric, k = controls.metric_and_k(done[0][1].dataset)
        measure = f"{METRIC_NAMES[metric]}@{k}" + (", one target at a time" if study.measure == "sampled" else "")
    rows = study_table(study, done, metric, k)
    panels = {(study.title, measure): rows}
    if study.measure == "tail":
        panels = {
            (name, name): part.assign(level=part["level"].str.removesuffix(name).str.strip(", "))
            for name in (TAIL_RECALL, OVERALL_RECALL)
            if len(part := rows[rows["level"].str.endswith(name)])
        }
    if study.paper:
        panels[study.paper.title, study.paper.measure] = published_table(study)
    joined = study.measure in ("accuracy", "tail") and not any(isinstance(cell.level, str | bool) for cell, _ in done)
    several, order = (rows["seeds"] > 1).any(), list(dict.fromkeys(rows["series"]))
    for column, ((title, unit), part) in zip(st.columns(len(panels), gap="medium"), panels.items(), strict=True):
        with column:
            chart(charts.study(part, title, study.varied or "", unit, joined, order))
    caption(
        "Whiskers are 95% intervals over users, or for item recall over items.",
        f"The tail here is always the items with fewer than {TAIL_EDGE} users." * (study.measure == "tail"),
        "Bands are the range over seeds." if several else "With one seed, training noise is not shown.",
        "The paper has its own data and protocol: compare the shape, not the height." * bool(study.paper),
    )
    columns = {
        "series": "Series",
        "level": study.varied or "Group",
        "value": number("Mean"),
        "low": number("95% from"),
        "high": number("to"),
    }
    columns |= (
        {"least": number("Lowest seed"), "most": number("Highest seed"), "seeds": whole("Seeds")} if several else {}
    )
    table(rows, "study", columns, rows=20)


def builder(dataset: Dataset) -> None:
    able = [name for name, model in MODELS.items() if not obstacle(dataset, model())]
    models = st.multiselect("Models", able, placeholder="Choose one or more")
    if not models:
        return
    described = [{info.name: info for info in MODELS[name].settings_class.describe()} for name in models]
    shared = [name for name in described[0] if name != "refit" and all(name in infos for infos in described)]
    with controls.row():
        varied = st.selectbox("Setting to vary", shared, None, placeholder="None", width=220)
        typed = st.text_input("Its values", placeholder="8, 16, 32", disabled=not varied, width=220)
        seeds = st.number_input("Seeds", 1, 10, 1, width=110)
        title = st.text_input("Title", f"{', '.join(models)}{f' by {varied}' if varied else ''}")
    if varied:
        caption(described[0][varied].description)
    if st.button("Save the study", type="primary"):
        parse = MODELS[models[0]].settings_class.parse
        vary = (
            {varied: [getattr(parse({varied: word}), varied) for word in typed.replace(",", " ").split()]}
            if varied
            else {}
        )
        study = Study.parse(
            {"title": title, "series": [{"model": name} for name in models], "vary": vary, "seeds": range(seeds)}
        )
        studies.plan_study(dataset, study)
        studies.save_study(supervisor().workspace, study)
        session.notify(f"Saved {title}.")
        st.session_state["next study"] = title
        st.rerun()


def remove_button(study: Study) -> None:
    with st.popover("Remove", icon=":material/delete:"):
        st.markdown(plain(f"This removes {study.title} from the list. Its runs stay."))
        st.button(
            "Remove the study", type="primary", on_click=studies.forget_study, args=(supervisor().workspace, study)
        )
