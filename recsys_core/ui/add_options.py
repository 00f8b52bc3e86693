"""The widgets for a recipe's options. Each returns its option's value, and starts from the recipe that it is given."""

from dataclasses import dataclass, field
from typing import Any, get_args

import streamlit as st

from recsys_core.datasets.reading.layout import SEPARATOR_NAMES
from recsys_core.datasets.reading.log import Log
from recsys_core.datasets.reading.tables import Table
from recsys_core.datasets.recipe import LOG_ROLES, NO_COLUMN, Recipe, Role, ValueKind
from recsys_core.ui.elements import plain

_ROLE_LABELS = {"event": "Event type", "basket": "Order or visit"}
_ENCODINGS = ["utf-8", "utf-16", "cp1252", "cp949", "cp1251", "cp932", "gb18030", "latin-1"]


@dataclass
class Form:
    start: Recipe
    scope: str
    """Part of every widget's key, so that another file starts afresh."""
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def recipe(self) -> Recipe:
        return self.start.with_options(**self.options)

    def _about(self, name: str) -> dict[str, Any]:
        return {"key": f"{self.scope}:{name}", "help": plain(Recipe.model_fields[name].description or "")}

    def choice(self, name: str, label: str, choices: Any, placeholder: str = "Guess", **more: Any) -> None:
        choices, start = list(choices), getattr(self.start, name)
        index = choices.index(start) if start in choices else None
        self.options[name] = st.selectbox(label, choices, index, placeholder=placeholder, **self._about(name), **more)

    def yes_or_no(self, name: str, label: str) -> None:
        self.choice(name, label, (True, False), format_func=lambda yes: "Yes" if yes else "No")

    def switch(self, name: str, label: str) -> None:
        self.options[name] = st.checkbox(label, getattr(self.start, name), **self._about(name))

    def number(self, name: str, label: str, placeholder: str = "Off", **limits: Any) -> None:
        self.options[name] = st.number_input(
            label, value=getattr(self.start, name), placeholder=placeholder, **limits, **self._about(name)
        )

    def text(self, name: str, label: str, placeholder: str = "Off") -> None:
        typed = st.text_input(label, getattr(self.start, name) or "", placeholder=placeholder, **self._about(name))
        self.options[name] = typed.strip() or None


def file_options(form: Form) -> None:
    with st.grid(4):
        form.choice("encoding", "Encoding", _ENCODINGS, accept_new_options=True)
        form.choice("table_encoding", "Encoding of the tables", _ENCODINGS, accept_new_options=True)
        form.choice("separator", "Separator", SEPARATOR_NAMES.values(), accept_new_options=True)
        form.number("skip", "Lines to skip", "Guess", min_value=0, step=1)
        form.yes_or_no("header", "Header")
        form.yes_or_no("quotes", "Quotes wrap fields")
        form.yes_or_no("lists", "Lists of items")
        form.choice("decimal", "Decimal mark", ("point", "comma"))


def column_options(form: Form, table: Table, guessed: dict[str, str]) -> None:
    choices = [NO_COLUMN, *table.columns]
    with st.grid(4):
        for role in LOG_ROLES:
            label, index = _ROLE_LABELS.get(role, role.capitalize()), choices.index(guessed.get(role, NO_COLUMN))
            form.options[role] = st.selectbox(label, choices, index, key=f"{form.scope}:{role}:{table.columns}")
        if form.options["value"] != NO_COLUMN:
            form.choice("value_kind", "The value is a", get_args(ValueKind))
    if form.options["time"] == NO_COLUMN:
        form.switch("ordered", "The order of the file is time order")
    if NO_COLUMN not in (form.options["basket"], form.options["user"]):
        form.switch("guests", "Where the user is missing, let the order or visit stand in")


def role_options(form: Form, name: str, guessed: dict[str, Role]) -> None:
    """Only roles that the user changes go into the recipe, so the others are still guessed in next month's file."""
    with st.grid(4):
        for column, role in guessed.items():
            roles = get_args(Role)
            chosen = st.selectbox(plain(column), roles, roles.index(role), key=f"{form.scope}:{name}:{column}")
            if chosen != role:
                form.options["role"] = form.options.get("role", form.start.role) | {column: chosen}


def rule_options(form: Form, log: Log) -> None:
    with st.grid(4):
        if log.guesses.get("value_kind") == "rating":
            form.number("min_rating", "Lowest rating that counts", step=0.5)
        if log.clock in ("date", "period"):
            example = "2024-01-31" if log.clock == "date" else "A period"
            form.text("start", "From", example)
            form.text("end", "Until", example)
            form.number("active_days", "Only items seen in the last days", min_value=0.01, step=1.0)
        typed = st.text_input(
            "Exclude items by id", ", ".join(form.start.exclude), key=f"{form.scope}:exclude", placeholder="POST, DOT"
        )
        form.options["exclude"] = [id.strip() for id in typed.split(",") if id.strip()]
        form.text("exclude_pattern", "Exclude items by pattern", "postage|gift card")
        form.number("max_user_items", "Most items for one user", min_value=1, step=1)
        form.number("sample_users", "Share of users to keep", "All", min_value=0.0001, max_value=1.0, step=0.1)
        form.number("k_core", "k-core", min_value=1, step=1)
    form.switch("drop_bots", "Leave out likely bots")
    if log.clock:
        form.switch("repeats", "Repeat mode: buying an item again counts as a hit")
    if "event" in log.coded:
        _event_options(form, sorted(log.coded["event"].values.to_pylist()), log.guesses["purchase"])


def _event_options(form: Form, types: list[str], purchase: str) -> None:
    st.markdown(
        "**Event types.** Once a weight differs from 1, models follow the weights. A weight of 0 drops the type."
    )
    with st.grid(4):
        choices = [NO_COLUMN, *types]
        index = choices.index(purchase) if purchase in choices else 0
        form.options["purchase"] = st.selectbox("The purchase is", choices, index, key=f"{form.scope}:purchase")
        weights = {
            name: st.number_input(
                f"Weight of {plain(name)}",
                0.0,
                value=form.start.event_weight.get(name, 1.0),
                step=1.0,
                key=f"{form.scope}:weight:{name}",
            )
            for name in types[:20]
        }
    form.options["event_weight"] = {name: weight for name, weight in weights.items() if weight != 1}
