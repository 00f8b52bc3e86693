"""Text, charts and tables. Users' text goes through here, so that it stays text."""

import re
import string
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from recsys_core.text import shorten
from recsys_core.workspace.exporting import spreadsheet_csv

_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]")
# Backslashes alone do not stop bare addresses, :emoji: codes or arrows. A zero-width joiner inside them does.
_AUTOMATIC = re.compile(r"(?<=:)(?=\S)|(?<=@)(?=\S*\.\w)|(?<=www)(?=\.)|(?<=[-<>=~])(?=[-<>=~])", re.IGNORECASE)
_ROW_HEIGHT = 30


class EndOfPage(Exception):
    """Ends a page's script. Unlike `st.stop`, it lets the shell finish drawing the sidebar."""


def end_page() -> NoReturn:
    raise EndOfPage


def plain(text: str) -> str:
    """For any element that renders Markdown."""
    return _PUNCTUATION.sub(r"\\\g<0>", _AUTOMATIC.sub("\u2060", " ".join(text.split())))


def finding(*sentences: str) -> None:
    if any(sentences):
        st.markdown(plain(" ".join(filter(None, sentences))))


def caption(*sentences: str) -> None:
    if any(sentences):
        st.caption(plain(" ".join(filter(None, sentences))))


def chart(figure: go.Figure, how_to_read: str = "", **options: Any) -> Any:
    config = {"displaylogo": False, "modeBarButtonsToRemove": ["select2d", "lasso2d", "autoScale2d"]}
    config |= options.pop("config", {})
    state = st.plotly_chart(figure, config=config, alt=figure.layout.title.text, **options)
    if how_to_read:
        caption(how_to_read)
    return state


def number(label: str, format: str = "%.4f", **options: Any) -> Any:
    return st.column_config.NumberColumn(label, format=format, alignment="right", **options)


def whole(label: str, **options: Any) -> Any:
    return st.column_config.NumberColumn(label, format="%,d", alignment="right", **options)


def share(label: str, **options: Any) -> Any:
    return st.column_config.NumberColumn(label, format="percent", step=0.001, alignment="right", **options)


def table(
    frame: pd.DataFrame,
    name: str,
    columns: dict[str, Any] | None = None,
    rows: int = 16,
    action: tuple[str, Callable[[pd.Series], None]] | None = None,
    download: bool = True,
    label_length: int = 60,
) -> None:
    """Shows those of `columns` that `frame` has, in that order.

    `action` names a column whose cells become buttons, and what a click does with the row.
    """
    config = {key: value for key, value in (columns or dict.fromkeys(frame)).items() if key in frame}
    shown = frame[list(config)]
    config = {key: value for key, value in config.items() if value is not None}
    # Streamlit cuts percentages off instead of rounding them.
    shares = [key for key, column in config.items() if isinstance(column, dict) and _is_share(column)]
    shown = shown.round(dict.fromkeys(shares, 3))
    if action:
        column, on_click = action
        # The joiner keeps a label that starts like :material/home: from becoming an icon.
        shown = shown.assign(
            **{column: "\u2060" + shown[column].map(partial(shorten, length=label_length)).astype("str")}
        )
        config[column] = st.column_config.ButtonColumn(
            config[column],
            key=f"click:{name}",
            type="tertiary",
            alignment="left",
            on_click=_on_click,
            args=(name, frame, on_click),
        )
    height: Any = "content" if len(frame) <= rows else 37 + rows * _ROW_HEIGHT
    st.dataframe(
        shown, hide_index=True, column_config=config, height=height, row_height=_ROW_HEIGHT, placeholder="", alt=name
    )
    if download:
        download_csv(frame, name)


def _is_share(column: dict[str, Any]) -> bool:
    return bool(column["type_config"].get("format") == "percent")


def _on_click(name: str, frame: pd.DataFrame, action: Callable[[pd.Series], None]) -> None:
    action(frame.iloc[st.session_state[f"click:{name}"].row])


def download_csv(
    frame: pd.DataFrame | Callable[[], pd.DataFrame], name: str, label: str = "CSV", **options: Any
) -> None:
    download(lambda: spreadsheet_csv(frame() if callable(frame) else frame), name, "csv", label, **options)


def download(content: Callable[[], bytes | str], name: str, extension: str, label: str, **options: Any) -> None:
    """The file is made when it is asked for."""
    look = options or {"type": "tertiary", "size": "small"}
    key = f"download:{name}.{extension}"
    st.download_button(
        label, content, file_name(name, extension), key=key, on_click="ignore", icon=":material/download:", **look
    )


def file_name(name: str, extension: str) -> str:
    return re.sub(r"\W+", "-", name).strip("-").lower() + f".{extension}"


def item_columns(**more: Any) -> dict[str, Any]:
    """The usual columns of a table of items."""
    picture = st.column_config.ImageColumn("", width=44)
    return {
        "picture": picture,
        "title": "Item",
        **more,
        "users": whole("Users", help="How many users had it before the test.", width=60),
    }
