"""The tabs of the Self-supervision page."""

import pandas as pd
import streamlit as st

from recsys_core.charts import augmentations as augmentation_charts
from recsys_core.charts import spaces as space_charts
from recsys_core.charts.learning import learning_curves
from recsys_core.charts.style import POPULARITY_AXIS
from recsys_core.datasets.dataset import Dataset
from recsys_core.registry import MODELS
from recsys_core.self_supervision.augmentations.catalogue import NONE, all_augmentations
from recsys_core.self_supervision.controls import BACKBONES, COMPOSERS, NO_SSL, control_runs
from recsys_core.self_supervision.parts import TASKS
from recsys_core.self_supervision.recipe import Recipe
from recsys_core.ui import compare_tabs, controls, live, model_forms, session, study_views, user_views
from recsys_core.ui.elements import caption, chart, download_csv, end_page, finding, number, plain, table
from recsys_core.ui.hosting import supervisor
from recsys_core.workspace import findings, spaces, studies, views
from recsys_core.workspace.fitting import obstacle
from recsys_core.workspace.run import Run
from recsys_core.workspace.survey import check_survey

_KINDS = {"Graph": ("graph",), "Sequence": ("sequence",), "Features": ("features",), "Model": ("hidden", "layers")}
_MOST_SPACES = 5


def _backbones_for(dataset: Dataset) -> list[str]:
    return [name for name, model in BACKBONES.items() if not obstacle(dataset, model())]


def what_it_does(chosen: session.Selection) -> None:
    dataset, known = chosen.dataset, all_augmentations()
    kinds = [kind for kind in _KINDS if kind != "Sequence" or "sequence" in _backbones_for(dataset)]
    with controls.row():
        kind = st.segmented_control(
            "Change the", kinds, default="Graph", required=True, key="kind", bind="query-params"
        )
        names = [name for name, entry in known.items() if entry.acts_on in _KINDS[kind]]
        name = st.selectbox("Augmentation", names, key="augmentation", bind="query-params", width=190)
        strength = st.slider("Strength", 0.0, 1.0, float(known[name].strength), 0.05, key=f"strength:{name}", width=200)
    with controls.row():
        user = dataset.users["id"].iloc[user_views.choose_user(st, dataset, views.middling_users(dataset))]
        seed = st.session_state.get("draw", 1)
        st.button("Draw again", icon=":material/casino:", on_click=controls.set_state, kwargs={"draw": seed + 1})
    with st.spinner("Applying it"):
        preview = supervisor().ask(
            dataset, "augment", name=name, user=user, strength=strength, seed=seed, tail_edge=chosen.tail_edge
        )
    finding(known[name].describe(strength), preview.sentence)
    left, right = st.columns([6, 5], gap="medium")
    with left:
        if preview.edges:
            chart(
                augmentation_charts.neighbourhood(preview, user),
                "One view of the training graph. Training draws a new one every few steps.",
            )
        elif preview.vectors:
            chart(augmentation_charts.vector(preview, user))
            chart(
                augmentation_charts.before_and_after(preview.before, preview.after, "The items nearest to that vector"),
                "Nothing is trained here: the vectors come from the graph's spectrum, through LightGCN's encoder.",
            )
        else:
            chart(
                augmentation_charts.before_and_after(
                    preview.before, preview.after, "The user's latest training items, oldest first"
                )
            )
    if preview.effects:
        with right:
            chart(
                augmentation_charts.effects(preview, POPULARITY_AXIS),
                "One draw over the training data, by the very code that training uses.",
            )


def what_it_gains(chosen: session.Selection) -> None:
    able, own = _backbones_for(chosen.dataset), studies.saved_studies(supervisor().workspace)
    by_title = {study.title: study for study in (*studies.ready_made().values(), *own) if study.controls in able}
    study = by_title[st.selectbox("Study", by_title, key="study", bind="query-params", width=460)]
    study_views.show_study(chosen.dataset, chosen.all_runs, study)
    st.subheader("Does this dataset agree with the survey?", anchor=False)
    rows = pd.DataFrame(
        check_survey(chosen.dataset, chosen.all_runs), columns=["The survey finds", "This dataset", "By NDCG@20"]
    )
    st.table(rows.map(plain), border="horizontal", hide_index=True)
    caption("The survey is Yu et al., TKDE 2023. A recipe that loses to its backbone is a result too.")


def _family(chosen: session.Selection) -> tuple[str, list[Run], list[Run]]:
    """A backbone's name, its runs, and the runs of recipes on it. Offers to train what a comparison lacks."""
    names = {name: BACKBONES[name].name for name in _backbones_for(chosen.dataset)}
    kind = st.segmented_control(
        "Backbone", names, default="graph", required=True, format_func=names.__getitem__, key="on", **controls.KEPT
    )
    family = [name for name, model in MODELS.items() if issubclass(model, BACKBONES[kind])]
    runs = controls.like_with_like(
        [run for run in chosen.all_runs if run.can_score and not run.info.parent and run.info.model in family],
        baselines=False,
    )
    return (
        kind,
        [run for run in runs if run.info.model == names[kind]],
        [run for run in runs if issubclass(MODELS[run.info.model], Recipe)],
    )


def _require(kind: str, backbones: list[Run], recipes: list[Run]) -> None:
    missing = [BACKBONES[kind].name] * (not backbones) + ["simgcl" if kind == "graph" else "duorec"] * (not recipes)
    if missing:
        refit = all(run.refit for run in backbones + recipes)
        live.offer_training(missing, "This compares recipes with their backbone.", refit=refit)
        end_page()


def _pick_backbone(backbones: list[Run]) -> Run:
    """By default the latest of those nearest to the defaults."""
    plainest = min(
        reversed(backbones), key=lambda run: (-run.info.version, bool(run.info.tuning), len(run.info.changed))
    )
    return controls.pick_run("Against", backbones, "backbone", plainest, 200)


def the_space(chosen: session.Selection) -> None:
    with controls.row():
        kind, backbones, recipes = _family(chosen)
        by_label = {run.label: run for run in recipes}
        labels = st.multiselect("Recipes", by_label, list(by_label)[-3:], max_selections=_MOST_SPACES)
        backbone = _pick_backbone(backbones) if backbones else None
    _require(kind, backbones, recipes)
    runs = [backbone or backbones[0], *(by_label[label] for label in labels)]
    finding(spaces.space_sentence(ends := spaces.space_table(runs)))
    chart(
        space_charts.alignment_and_uniformity({run.label: spaces.trace(run) for run in runs}, chosen.styles),
        "Each path ends at its large marker, the step that validation chose. Known pairs should be close "
        "and everything else spread out; "
        "collapse gives perfect alignment, so read both. A run with fixed steps has no path.",
    )
    left, right = st.columns(2, gap="medium")
    with left:
        chart(
            space_charts.circle({run.label: spaces.circle_density(run) for run in runs}, chosen.styles),
            "Directions in the plane that holds most of the space. A circle of radius 1 is an even spread; "
            "a spike is a crowd.",
        )
    with right:
        chart(
            space_charts.lengths({run.label: spaces.lengths_by_popularity(run)[0] for run in runs}, chosen.styles),
            "Under a dot product a longer vector wins for every user, so a rising line is a built-in bias "
            "to popular items.",
        )
    columns = {name: number(name.capitalize(), "%.2f") for name in ("alignment", "uniformity", "correlation")}
    table(ends, "spaces", {"run": "Run"} | columns)


def compose(chosen: session.Selection) -> None:
    dataset = chosen.dataset
    with controls.row():
        kind, backbones, recipes = _family(chosen)
    composer = COMPOSERS[kind]
    with st.container(border=True):
        settings = model_forms.settings_form(
            composer, shown=("task", "augmentation", "strength", "scheme", "ssl_weight", "ssl_loss", "head")
        )
        model = composer(**settings)
        task, augmentation = TASKS[settings["task"]], all_augmentations()[settings["augmentation"]]
        level = f" at the {augmentation.level} level" if task.contrasts and settings["augmentation"] != NONE else ""
        finding(
            f"{task.family}{level}.",
            task.about,
            augmentation.describe(settings.get("strength")) * bool(level or task.only != (NONE,)),
        )
        if reason := obstacle(dataset, model):
            st.error(plain(reason))
        elif st.button(
            f"Train it, {model_forms.cost_words(dataset, model)}", type="primary", icon=":material/play_arrow:"
        ):
            supervisor().train(dataset, *control_runs(model.settings.backbone, model.requested.changed())[NO_SSL])
            if not supervisor().train(dataset, composer.name, model.requested.changed()):
                session.notify("This recipe is already trained.")
            st.rerun()
    live.queue_panel()
    _require(kind, backbones, recipes)
    _against_backbone(chosen, backbones, recipes)


def _against_backbone(chosen: session.Selection, backbones: list[Run], recipes: list[Run]) -> None:
    st.subheader("Your recipes against the backbone", anchor=False)
    answer = st.container()
    with controls.row():
        backbone = _pick_backbone(backbones)
        metric, k = controls.metric_and_k(chosen.dataset)
        buckets = controls.buckets(chosen.dataset.test.popularity)
        protocol = controls.protocol("difference_protocol")
    picked = [run for run in recipes if run in chosen.runs] or recipes
    if len(picked) > _MOST_SPACES:
        caption(f"These are the latest {_MOST_SPACES}. Choose others under Runs, in the sidebar.")
    comparison = controls.comparison([backbone, *picked[-_MOST_SPACES:]], metric, k)
    breakdown = compare_tabs.breakdown_when_ready(comparison, buckets, protocol)
    if breakdown and backbone.label in breakdown.samples and len(breakdown.samples) > 1:
        differences = compare_tabs.difference_view(
            comparison, comparison.with_overall(breakdown, protocol), backbone.label, protocol
        )
        download_csv(differences, "self-supervision")
        with answer:
            finding(*findings.effects(differences, backbone.label), findings.unreached_buckets(breakdown))
    curves = {run.label: (run.info.curve, chosen.styles[run.label]) for run in comparison.runs}
    if figure := learning_curves(curves, "validation", 320 + 8 * len(curves)):
        chart(figure, "All stop by the same rule, and go back to their best step.")
    compare_tabs.beyond_accuracy_table(comparison)
