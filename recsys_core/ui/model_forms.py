"""Choosing models, setting them and queueing them. Every widget derives from the model's own declarations."""

from collections.abc import Collection
from typing import Any

import pandas as pd
import streamlit as st

from recsys_core.datasets.dataset import Dataset
from recsys_core.errors import TailscopeError
from recsys_core.models.base import Model
from recsys_core.models.settings import AUTO, SettingInfo
from recsys_core.registry import MODELS
from recsys_core.text import duration, listed, size
from recsys_core.ui import controls, session
from recsys_core.ui.elements import caption, finding, plain
from recsys_core.ui.hosting import supervisor
from recsys_core.workspace.fitting import expected_cost, obstacle
from recsys_core.workspace.run_files import Tuning
from recsys_core.workspace.tuning import search_space


def _setting(model: str, info: SettingInfo) -> Any:
    about: dict[str, Any] = {
        "key": f"set:{model}:{info.name}",
        "help": plain(info.description),
        "persist_state": "session",
    }
    label = plain(info.name)
    if info.choices:
        return st.selectbox(
            label, info.choices, info.choices.index(info.default) if info.default in info.choices else 0, **about
        )
    if info.kind is bool:
        words = ({None: AUTO} if info.default is None else {}) | {True: "yes", False: "no"}
        return st.selectbox(label, words.values(), list(words).index(info.default), **about)
    low, high = (info.kind(limit) for limit in info.limits) if info.limits else (None, None)
    fine: dict[str, Any] = {"format": "%g", "step": (info.default or 10) / 10} if info.kind is float else {"step": 1}
    value = None if info.default is None else info.kind(info.default)
    return st.number_input(label, low, high, value, placeholder=AUTO, **fine, **about)


def settings_form(model: type[Model], shown: Collection[str] = ()) -> dict[str, Any]:
    """Offers only what suits the choices made so far. The settings that are not `shown` are folded away."""
    values: dict[str, Any] = {}
    first, rest = st.grid(4) if shown else None, st.expander("More settings" if shown else "Settings").grid(4)
    for declared in model.settings_class.describe():
        if info := model.settings_class.offer(declared, values):
            with first if first and info.name in shown else rest:
                values[info.name] = _setting(model.name, info)
    return values


def cost_words(dataset: Dataset, model: Model) -> str:
    cost = expected_cost(dataset, model)
    return f"{'under 1 s' if cost.seconds < 1 else 'about ' + duration(cost.seconds)}, {size(cost.bytes)}"


def _card(dataset: Dataset, name: str) -> dict[str, Any] | None:
    """The settings, or None if they cannot be used."""
    model = MODELS[name]
    with st.card(name, caption=model.card.family, height="content") as card:
        finding(model.card.idea)
        if model.card.formula:
            st.latex(model.card.formula)
        caption(model.card.paper and f"{model.card.paper}.", model.card.departures)
        values = settings_form(model)
        try:
            chosen = model(**values)
            if reason := obstacle(dataset, chosen):
                raise TailscopeError(reason)
        except TailscopeError as error:
            st.error(plain(str(error)))
            return None
        card.header_extras.caption(f"Expect {cost_words(dataset, chosen)}")
    return chosen.requested.changed()


def _tuning_button(tunable: list[str]) -> Tuning | None:
    with st.popover("Tune", icon=":material/tune:", disabled=not tunable):
        caption(
            "Searches the settings that you left at their defaults, on validation data. A trial takes "
            "about as long as one training."
        )
        trials = st.number_input("Trials", 1, 10_000, 20)
        minutes = st.number_input("Minutes at most", 0.1, value=None, step=1.0, placeholder="No limit")
        target = st.radio("Aim for", ("overall", "tail"), format_func="{} accuracy".format, horizontal=True)
        return (
            Tuning.parse(trials=trials, minutes=minutes, target=target)
            if st.button("Start the search", type="primary")
            else None
        )


def training_form(dataset: Dataset) -> None:
    defaults = {name: model() for name, model in MODELS.items()}
    obstacles = {name: obstacle(dataset, model) for name, model in defaults.items()}
    names = st.pills(
        "Models to train", [name for name in MODELS if not obstacles[name]], selection_mode="multi", key="models"
    )
    with controls.row():
        pressed = st.button("Train", type="primary", icon=":material/play_arrow:", disabled=not names)
        tuning = _tuning_button([name for name in names if search_space(defaults[name])])
        seed = st.number_input("Seed", 0, 2**32 - 1, 0, width=120, help="The same seed gives the same lists.")
    chosen = {name: _card(dataset, name) for name in names}
    if (pressed or tuning) and None not in chosen.values():
        existing = []
        for name in sorted(names, key=lambda name: expected_cost(dataset, defaults[name]).seconds):
            searched = tuning if search_space(MODELS[name](**chosen[name] or {})) else None
            existing += [] if supervisor().train(dataset, name, chosen[name], seed, searched) else [name]
        if existing:
            session.notify(f"Already trained with these settings and this seed: {listed(existing)}.")
        st.rerun()
    if not names:
        rows = [
            (name, model.card.family, obstacles[name] or cost_words(dataset, model), model.card.idea)
            for name, model in defaults.items()
        ]
        overview = pd.DataFrame(rows, columns=["Model", "Family", "On this dataset", "Idea"])
        st.table(overview.map(plain), border="horizontal", hide_index=True)
    else:
        caption(*(f"{name} is not offered. {reason}" for name, reason in obstacles.items() if reason))
