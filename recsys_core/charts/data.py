"""Charts of a dataset."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from recsys_core.charts.style import ACCENT, GREY, PALETTE, alternate_bands, figure, row_axis, texts
from recsys_core.evaluation.buckets import NEVER_SEEN


def long_tail(curve: pd.DataFrame, buckets: pd.DataFrame, logarithmic: bool = False, height: int = 380) -> go.Figure:
    """`buckets` is a table of `group_shares`. Each point's `customdata` is its item's id."""
    buckets = buckets[buckets["bucket"] != NEVER_SEEN].assign(bucket=lambda rows: rows["bucket"] + " users")
    line = go.Scatter(
        x=curve["rank"].to_numpy(),
        y=curve["users"].to_numpy(),
        text=texts(curve["title"]),
        customdata=curve["item"].tolist(),
        mode="lines+markers",
        # A line without markers cannot be clicked. They need not be drawn, which would take the browser long.
        marker={"size": 5, "opacity": 0, "maxdisplayed": 1},
        line={"color": ACCENT, "width": 2},
        fill="tozeroy",
        fillcolor="rgba(0, 114, 178, 0.15)",
        hovertemplate="%{text}<br>rank %{x:,}, %{y:,} users<extra></extra>",
    )
    ends = np.append(0, buckets["items"].cumsum()) + 0.5
    along = np.log10(ends.clip(1)) if logarithmic else ends
    bands = alternate_bands(ends.clip(1).tolist())
    labels = [
        {
            "x": (along[n] + along[n + 1]) / 2,
            "y": 1,
            "yref": "paper",
            "yanchor": "top",
            "text": label,
            "showarrow": False,
            "font": {"size": 12},
        }
        for n, label in enumerate(buckets["bucket"])
        if along[n + 1] - along[n] > 0.055 * along[-1]
    ]
    x: dict[str, Any] = {"title": "Items, from most to least popular", "range": [0, along[-1]]}
    x |= {"type": "log", "dtick": 1, "title": "Items, from most to least popular (log scale)"} if logarithmic else {}
    y = {"title": "Users of the item", "range": [0, 1.12 * curve["users"].max()]}
    return figure(
        "The long tail: users of each item",
        [line],
        x | {"tickformat": ","},
        y,
        height,
        shapes=bands,
        annotations=labels,
        hovermode="x",
    )


def lorenz(curve: pd.DataFrame, gini: float) -> go.Figure:
    even = go.Scatter(
        x=[0, 1], y=[0, 1], mode="lines", line={"color": GREY, "dash": "dot", "width": 1}, hoverinfo="skip"
    )
    actual = go.Scatter(
        x=curve["items"].to_numpy(),
        y=curve["interactions"].to_numpy(),
        mode="lines",
        line={"color": ACCENT},
        hovertemplate="The least popular %{x:.0%} of items have %{y:.1%} of interactions<extra></extra>",
    )
    x = {"title": "Share of items, least popular first", "tickformat": ".0%"}
    return figure(
        f"Lorenz curve: a Gini of {gini:.2f}",
        [even, actual],
        x,
        {"title": "Share of interactions", "tickformat": ".0%"},
        320,
    )


def activity(table: pd.DataFrame) -> go.Figure:
    bars = go.Bar(
        x=table["items"].tolist(),
        y=table["users"].tolist(),
        marker_color=ACCENT,
        hovertemplate="%{y:,} users with %{x} items<extra></extra>",
    )
    return figure(
        "Users by the length of their history",
        [bars],
        {"title": "Items in the history", "type": "category"},
        {"title": "Users"},
        320,
    )


def tail_by_category(table: pd.DataFrame) -> go.Figure:
    bars = go.Bar(
        x=table["tail_share"].tolist(),
        customdata=table["items"].tolist(),
        orientation="h",
        marker_color=ACCENT,
        hovertemplate="%{x:.0%} of its %{customdata:,} items are in the tail<extra></extra>",
    )
    x = {"title": "Share of the category's items in the tail", "tickformat": ".0%", "range": [0, 1]}
    return figure(
        "The tail by category", [bars], x, row_axis(table["category"].tolist(), 24), max(320, 100 + 19 * len(table))
    )


def volume(table: pd.DataFrame, bar: str) -> go.Figure:
    parts = {"train": "Training", "validation": "Validation", "test": "Test"}
    bars = [
        go.Bar(x=table["time"], y=table[part].to_numpy(), name=name, marker={"color": colour, "line": {"width": 0}})
        for (part, name), colour in zip(parts.items(), PALETTE, strict=False)
    ]
    layout = {"barmode": "stack", "bargap": 0.05, "showlegend": True, "hovermode": "x unified"}
    return figure(
        "Events over time, and the split", bars, {"title": "Time"}, {"title": f"Events per {bar}"}, 320, **layout
    )
