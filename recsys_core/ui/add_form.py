"""Adding a dataset: files, the guessed columns on a preview, rules, what each split leaves, and saving."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar, get_args

import pyarrow as pa
import streamlit as st

from recsys_core.datasets.attributes import table_roles
from recsys_core.datasets.building import Draft, Reading
from recsys_core.datasets.dataset import Dataset
from recsys_core.datasets.reading import guessing
from recsys_core.datasets.reading.sources import Sources, open_sources
from recsys_core.datasets.reading.times import AmbiguousDatesError
from recsys_core.datasets.recipe import LOG_ROLES, NO_COLUMN, Recipe, Split
from recsys_core.datasets.vocabulary import SPLIT_MEANINGS
from recsys_core.errors import TailscopeError
from recsys_core.ui import add_options, controls, dataset_views, session
from recsys_core.ui.add_options import Form
from recsys_core.ui.elements import caption, end_page, number, plain, share, table, whole
from recsys_core.ui.hosting import supervisor
from recsys_core.workspace.previews import split_options

Value = TypeVar("Value")
_PREVIEW_ROWS = 6
_STEPS = ("open", "guess", "roles", "read", "draft", "splits", "dataset")


def _step(name: str, inputs: object, message: str, compute: Callable[[], Value]) -> Value:
    """Keep a step's result in the session, until its inputs change or an earlier step is done again."""
    steps = st.session_state.setdefault("add steps", {})
    if name not in steps or steps[name][0] != inputs:
        for outdated in _STEPS[_STEPS.index(name) :]:
            steps.pop(outdated, None)
        with st.spinner(message, show_time=True):
            steps[name] = (inputs, compute())
    result: Value = steps[name][1]
    return result


def add_dataset() -> None:
    try:
        _add_dataset()
    except TailscopeError as error:
        # The core names its options as the command line's flags.
        message = re.sub(r"--([a-z-]+)", lambda flag: f"“{flag[1].replace('-', ' ').capitalize()}”", str(error))
        st.error(plain(message), icon=":material/error:")


def _uploads() -> tuple[dict[str, Any], str | None]:
    round_ = st.session_state.setdefault("add round", 0)
    left, right = st.columns(2)
    kinds = "CSV or other delimited text, Parquet, JSON Lines or Excel, perhaps in a zip or gzip."
    files: dict[str, Any] = {
        "log": left.file_uploader(
            "Interaction log", key=f"log:{round_}", help=f"A row for each event, with a user and an item. {kinds}"
        )
    }
    files["items"] = right.file_uploader(
        "Item tables (optional)",
        accept_multiple_files=True,
        key=f"items:{round_}",
        help="Titles, categories, tags and prices.",
    )
    with st.expander("A user table, a given test set, or the same rules as another dataset"):
        left, right = st.columns(2)
        files["users"] = left.file_uploader(
            "User tables", accept_multiple_files=True, key=f"users:{round_}", help="Segments, such as countries."
        )
        files["test"] = right.file_uploader(
            "Test set", key=f"test:{round_}", help="Kept as given. Validation is cut from the log."
        )
        like = st.selectbox(
            "Reuse the columns and rules of",
            supervisor().workspace.dataset_names(),
            None,
            placeholder="No dataset",
            width=320,
        )
    return files, like


def _add_dataset() -> None:
    files, like = _uploads()
    if files["log"] is None:
        st.session_state.pop("add steps", None)
        caption(
            "The layout, the encoding and the columns are guessed, and you can correct them before saving. "
            "Nothing leaves this machine."
        )
        return
    start = supervisor().workspace.dataset(like).info.recipe.reusable() if like else Recipe()
    form = Form(start, f"{files['log'].file_id}:{like}")
    st.subheader("1. Check the columns", anchor=False)
    sources = _open(files, form)
    reading = _read(sources, form)
    st.subheader("2. Choose what counts", anchor=False)
    with st.expander("Rules: ratings, event types, dates, exclusions, bots, sampling, repeats"):
        add_options.rule_options(form, reading.log)
    story = st.container()
    st.subheader("3. Split and save", anchor=False)
    with controls.row():
        splits = get_args(Split)
        meanings = "\n".join(
            f"- **{name}**: {SPLIT_MEANINGS.get(name, 'The most realistic one that leaves enough users.')}"
            for name in splits
        )
        method = st.selectbox(
            "Split", splits, splits.index(start.split), key=f"{form.scope}:split", help=meanings, width=180
        )
        form.options["fractions"] = st.text_input(
            "Training / validation / test", start.fractions, key=f"{form.scope}:fractions", width=220
        )
    draft = _step("draft", form.recipe, "Applying the rules", lambda: Draft(reading, form.recipe))
    _split_table(draft)
    dataset = _step("dataset", method, "Splitting", lambda: draft.dataset("", method))
    with story:
        dataset_views.ledger(dataset, download=False)
    dataset_views.split_story(dataset)
    _save(dataset, files["log"].name, form.scope)


def _open(files: dict[str, Any], form: Form) -> Sources:
    with st.expander("File format: encoding, separator, header"):
        add_options.file_options(form)
    form.options["member"] = st.session_state.get(f"{form.scope}:member")
    uploads = [files["log"], files["test"], *files["items"], *files["users"]]

    def open_files() -> tuple[Sources, TemporaryDirectory[str]]:
        scratch = TemporaryDirectory(prefix="tailscope-")
        return open_sources(recipe=form.recipe, scratch=Path(scratch.name), **files), scratch

    try:
        sources, _ = _step(
            "open", ([file and file.file_id for file in uploads], form.recipe), "Opening the files", open_files
        )
    except TailscopeError:
        st.session_state.pop(f"{form.scope}:member", None)
        raise
    if len(sources.member_names) > 1:
        st.selectbox(
            "The log is",
            sources.member_names,
            None,
            key=f"{form.scope}:member",
            placeholder=sources.log.name,
            width=420,
        )
    return sources


def _read(sources: Sources, form: Form) -> Reading:
    log = sources.log
    caption(f"{log.name} is read as {log.form}.")

    def guess() -> dict[str, str]:
        try:
            return guessing.guess_log_columns(log, form.start)
        except TailscopeError:
            return {}

    guessed = _step("guess", None, "Looking at the columns", guess)
    preview = st.container()
    add_options.column_options(form, log, guessed)
    chosen = {form.options[role]: role for role in LOG_ROLES if form.options[role] != NO_COLUMN}
    with preview:
        names = {column: f"{column} → {chosen[column]}" if column in chosen else column for column in log.columns}
        table(log.sample.head(_PREVIEW_ROWS).rename(columns=names), "preview", download=False)
    if form.options["item"] == NO_COLUMN or form.options["user"] == form.options["basket"] == NO_COLUMN:
        st.info("Choose the columns that hold the user and the item.")
        end_page()
    form.options["date_order"] = st.session_state.get(f"{form.scope}:date_order") or form.start.date_order
    _attribute_roles(sources, form, chosen)
    try:
        reading = _step("read", form.recipe, "Reading the whole log", lambda: Reading.of(sources, form.recipe))
    except AmbiguousDatesError as error:
        st.warning(plain(str(error).split(" Say which")[0].split(" Mend the file")[0]), icon=":material/help:")
        _ask_date_order(form)
        end_page()
    if form.options["date_order"]:
        _ask_date_order(form)
    if kind := reading.log.guesses.get("value_kind"):
        caption(f"{form.options['value']} is read as {kind}s. {_VALUE_MEANINGS[kind]}")
    return reading


_VALUE_MEANINGS = {
    "rating": "Every rating counts as an interaction until you set a threshold.",
    "amount": "An amount of 0 is no interaction, and a negative one is a return.",
    "label": "A label of 0 is no interaction.",
}


def _ask_date_order(form: Form) -> None:
    orders = {"day-first": "Day first: 01/02 is 1 February", "month-first": "Month first: 01/02 is 2 January"}
    st.radio(
        "How are the dates written?", orders, None, orders.__getitem__, key=f"{form.scope}:date_order", horizontal=True
    )


def _attribute_roles(sources: Sources, form: Form, chosen: dict[str, str]) -> None:
    def guess() -> list[Any]:
        found = [(sources.log, guessing.guess_roles(sources.log, "log", form.start, list(chosen)))]
        for about, tables in (("item", sources.items), ("user", sources.users)):
            ids = sources.log.sample[form.options[about if form.options[about] != NO_COLUMN else "basket"]]
            found += [(one, table_roles(one, about, pa.array(ids.unique()), form.start)) for one in tables]
        return [(one, roles) for one, roles in found if roles]

    if tables := _step("roles", chosen, "Looking at the other columns", guess):
        used = [column for _, roles in tables for column, role in roles.items() if role not in ("id", "ignore")]
        with st.expander(plain(f"Item and user attributes: {', '.join(used[:8]) or 'none found'}")):
            for n, (one, roles) in enumerate(tables):
                caption(f"{one.name}, read as {one.form}.")
                if one is not sources.log:
                    table(one.sample.head(3), f"preview {n}", download=False)
                add_options.role_options(form, f"table {n}", roles)
            caption(
                "A picture column makes your browser load images from their hosts. An available column "
                "limits what may be recommended."
            )


def _split_table(draft: Draft) -> None:
    columns = {
        "split": "Split",
        "users": whole("Users to evaluate"),
        "covered": share("Of all test users", help="The others have no history, and get the fallback."),
        "targets": whole("Test items"),
        "unseen": share("Never seen before"),
        "best_recall": number("Best reachable recall", "%.2f"),
    }
    table(_step("splits", None, "Trying each split", lambda: split_options(draft)), "splits", columns, download=False)


def _save(dataset: Dataset, file_name: str, scope: str) -> None:
    workspace = supervisor().workspace
    with controls.row():
        name = st.text_input("Name", file_name.split(".")[0], key=f"{scope}:name", width=300)
        if not st.button("Save dataset", type="primary", icon=":material/save:"):
            return
    saved = workspace.save(
        replace(dataset, info=dataset.info.model_copy(update={"name": workspace.check_new_name(name)}))
    )
    st.session_state["add round"] += 1
    del st.session_state["add steps"]
    session.open_dataset(saved.name)
