"""Charts of one explanation."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from recsys_core.charts.style import ACCENT, GREY, PALETTE, WARM, error_bars, figure, row_axis, text, texts
from recsys_core.text import count
from recsys_core.workspace.explaining import Contribution, Details, Explanation

_SHOWN = 8
_BARS = {
    "distance": ("The nearest items in the history", "Distance between the items"),
    "cosine": ("The most similar items in the history", "Cosine between the item vectors"),
    "drop": ("What the item loses without each history item", "Fall in log-probability"),
}


def _bars(title: str, unit: str, names: Sequence[str], values: Sequence[float]) -> go.Figure:
    colours = [ACCENT if value >= 0 else WARM for value in values]
    bars = go.Bar(x=values, orientation="h", marker_color=colours, texttemplate="%{x:.2~r}", hoverinfo="skip")
    return figure(title, [bars], {"title": unit}, row_axis(list(names), 44), 110 + 28 * len(names))


def particulars(details: Details) -> go.Figure:
    names, values = zip(*details.rows, strict=True)
    return _bars(details.heading, details.unit, names, values)


def contributions(explanation: Explanation, against: bool = False) -> go.Figure:
    """`against` also brings out the items that lower the score most."""
    parts = explanation.contributions
    lowering = [
        part
        for part in parts[_SHOWN // 2 :][-_SHOWN // 2 :]
        if against and part.value < 0 and explanation.kind != "similarity"
    ]
    others, room = parts[: len(parts) - len(lowering)], _SHOWN - len(lowering)
    top, rest = others[:room] + lowering, others[room:]
    names, values = [part.title for part in top], [part.value for part in top]
    if explanation.kind != "exact":
        title, unit = _BARS[explanation.measure]
        return _bars(title, unit, names, values)
    if rest:
        names, values = (
            [*names, f"{count(len(rest), 'other item')} together"],
            [*values, sum(part.value for part in rest)],
        )
    if explanation.remainder_means:
        names, values = [*names, explanation.remainder_means.capitalize()], [*values, explanation.remainder]
    steps = go.Waterfall(
        x=[*values, 0],
        y=list(range(len(values) + 1)),
        measure=["relative"] * len(values) + ["total"],
        orientation="h",
        text=[*(f"{value:+.3g}" for value in values), f"{explanation.score:.3g}"],
        textposition="auto",
        cliponaxis=False,
        increasing={"marker": {"color": ACCENT}},
        decreasing={"marker": {"color": WARM}},
        totals={"marker": {"color": GREY}},
        connector={"line": {"color": GREY, "width": 0.5}},
        hoverinfo="skip",
    )
    return figure(
        "What each history item adds to the score",
        [steps],
        {"title": "Score"},
        row_axis([*names, "Score"], 44),
        138 + 28 * len(names),
    )


def flow(links: list[tuple[Contribution, Contribution]], kind: str) -> go.Figure:
    """Bands from history items on the left to the list on the right. Plotly's Sankey would write titles across them."""
    table = pd.DataFrame(
        [(source.item, source.title, source.value, end.title, end.value) for source, end in links],
        columns=["item", "title", "share", "listed", "rank"],
    )
    sources = table.groupby("item").agg(title=("title", "first"), order=("rank", "mean")).sort_values("order")
    ends = table.groupby("rank")["listed"].first()
    rows = max(len(sources), len(ends))
    left, right = (pd.Series((np.arange(len(side)) + 0.5) * rows / len(side), side.index) for side in (sources, ends))
    across = np.linspace(0, 1, 16)
    bend, traces = across**2 * (3 - 2 * across), []
    for link in table.itertuples():
        line = {"color": PALETTE[sources.index.get_loc(link.item) % len(PALETTE)], "width": 1 + 14 * link.share}
        y = left[link.item] + (right[link.rank] - left[link.item]) * bend
        about = f"{text(link.title)}<br>{link.share:.0%} of the three for {text(link.listed)}"
        traces.append(
            go.Scatter(
                x=across.tolist(), y=y.tolist(), mode="lines", line=line, opacity=0.5, hovertext=about, hoverinfo="text"
            )
        )
    names = sources["title"], [f"{rank:.0f}. {title}" for rank, title in ends.items()]
    for x, places, labels, side in zip((-0.02, 1.02), (left, right), names, ("left", "right"), strict=True):
        traces.append(
            go.Scatter(
                x=[x] * len(places),
                y=places.tolist(),
                text=texts(labels, 44),
                mode="text",
                textposition=f"middle {side}",
                hoverinfo="skip",
            )
        )
    title = "Which history items resemble the list" if kind == "similarity" else "From the history to the whole list"
    hidden = {"visible": False, "fixedrange": True}
    return figure(title, traces, hidden | {"range": [-1, 2]}, hidden | {"range": [rows, 0]}, 60 + 22 * rows)


def deletions(table: pd.DataFrame, label: str, k: int) -> go.Figure:
    traces = [
        go.Scatter(
            x=rows["items"].tolist(),
            y=rows["value"].tolist(),
            name=choice,
            line={"color": colour},
            error_y=error_bars(rows["value"], rows["low"], rows["high"], colour),
            hovertemplate="%{y:.0%}",
        )
        for (choice, rows), colour in zip(
            table.groupby("deleted", sort=False), (ACCENT, GREY, PALETTE[1], PALETTE[2]), strict=False
        )
    ]
    x, y = (
        {"title": "History items deleted", "dtick": 1},
        {"title": f"Left the top {k}", "tickformat": ".0%", "range": [0, 1.02]},
    )
    return figure(f"The deletion test of {text(label, 30)}", traces, x, y, 380, showlegend=True)
