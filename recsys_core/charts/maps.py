"""Maps of vectors."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import sequential

from recsys_core.charts.style import GREY, PALETTE, Styles, error_bars, figure, named_axis, text, texts
from recsys_core.workspace.maps import OTHER, USERS, K

_SHADES = sequential.Viridis[2:]
"""Without the darkest end, which vanishes on a dark background."""
_MARK = "#D81B2E"
_MARKERS: dict[str, dict[str, Any]] = {
    "Neighbours": {"color": "white", "size": 10, "line": {"width": 2.5, "color": _MARK}},
    "History": {"color": "#222222", "size": 8, "symbol": "square", "line": {"width": 1, "color": "white"}},
    "Recommended": {"color": _MARK, "size": 13, "symbol": "star", "line": {"width": 1, "color": "white"}},
}


def _points(rows: pd.DataFrame, chosen: Collection[int] = (), **style: Any) -> go.Scattergl:
    nouns = np.where(rows["is_user"], "items", "users")
    labels = [
        f"{title}<br>{n:,} {noun}"
        for title, n, noun in zip(texts(rows["title"], 60), rows["count"], nouns, strict=True)
    ]
    return go.Scattergl(
        **{axis: rows[axis].to_numpy(np.float32) for axis in "xy"},
        # Plotly checks and copies a list entry by entry, and an array at once.
        text=np.array(labels, dtype=str),
        customdata=rows["index"].to_numpy(np.int32),
        mode="markers",
        hovertemplate="%{text}<extra></extra>",
        selectedpoints=np.flatnonzero(rows["index"].isin(chosen)).tolist() if len(chosen) else None,
        unselected={"marker": {"opacity": 0.1 if len(chosen) else 0.7}},
        **style,
    )


def _coloured(points: pd.DataFrame, chosen: Collection[int]) -> list[go.Scattergl]:
    dot = {"size": 4 if len(points) > 2000 else 7, "opacity": 0.7}
    if "group" in points:
        names = sorted(set(points["group"]) - {OTHER, USERS})
        colours = [(OTHER, GREY), *zip(names, PALETTE, strict=False), (USERS, PALETTE[-1])]
        return [
            _points(rows, chosen, name=text(name, 30), marker=dot | {"color": colour})
            for name, colour in colours
            if len(rows := points[points["group"] == name])
        ]
    bar: dict[str, Any] = {"thickness": 12, "len": 0.6}
    if "recall" in points:
        apart, name, shade = points["recall"].isna(), "Not tested", points["recall"]
        bar |= {"title": {"text": f"Recall@{K}"}}
    else:
        apart, name, shade = (
            points["is_user"] & ~points["is_user"].all(),
            USERS,
            np.log10(points["count"].clip(lower=1)),
        )
        ticks = [n * 10**power for power in range(8) for n in (1, 3) if n * 10**power <= points["count"].max()]
        title = "Items" if points["is_user"].all() else "Users"
        bar |= {"title": {"text": title}, "tickvals": np.log10(ticks), "ticktext": [f"{tick:,}" for tick in ticks]}
    order = shade[~apart].sort_values(kind="stable").index
    scale = {"color": shade[order].to_numpy(np.float32), "colorscale": _SHADES, "colorbar": bar}
    other = {"color": PALETTE[5], "symbol": "diamond"} if name == USERS else {"color": GREY, "opacity": 0.25}
    traces = [_points(points.loc[order], chosen, showlegend=False, marker=dot | scale)]
    if apart.any():
        traces.insert(name == USERS, _points(points[apart], chosen, name=name, marker=dot | other))
    return traces


def vector_map(
    points: pd.DataFrame,
    title: str,
    focus: pd.DataFrame,
    marks: dict[str, pd.DataFrame],
    chosen: Collection[int] = (),
    height: int = 600,
    lasso: bool = False,
) -> go.Figure:
    """From `Map.points`. `focus` gets labels, `marks` get symbols by name, and all but the `chosen` rows fade."""
    traces = _coloured(points, chosen)
    traces += [_points(rows, name=name, marker=_MARKERS[name]) for name, rows in marks.items() if len(rows)]
    label = {
        "arrowcolor": _MARK,
        "arrowwidth": 2,
        "ay": -45,
        "bgcolor": _MARK,
        "font": {"color": "white"},
        "borderpad": 3,
    }
    notes = [{"x": row.x, "y": row.y, "text": text(row.title, 40), **label} for row in focus.itertuples()]
    hidden = {"visible": False}
    chart = figure(
        title,
        traces,
        hidden,
        hidden,
        height,
        showlegend=True,
        dragmode="lasso" if lasso else "pan",
        annotations=notes,
        uirevision=f"{title}{lasso}",
    )
    return chart.update_layout(legend_itemsizing="constant")


def agreement(table: pd.DataFrame, styles: Styles, x_title: str) -> go.Figure:
    traces = [
        go.Scatter(
            y=rows["value"].tolist(),
            name=text(run, 40),
            line=styles[run].line,
            marker=styles[run].marker,
            error_y=error_bars(rows["value"], rows["low"], rows["high"], styles[run].colour),
            hovertemplate="%{y:.0%}",
        )
        for run, rows in table.groupby("run", sort=False)
    ]
    first = table[table["run"] == table["run"].iloc[0]]
    traces.append(
        go.Scatter(
            y=first["chance"].tolist(),
            name="By chance",
            mode="lines",
            line={"color": GREY, "dash": "dot"},
            hovertemplate="%{y:.0%}",
        )
    )
    x, y = (
        named_axis(first["bucket"].tolist()) | {"title": x_title},
        {"title": "Neighbours with a category in common", "tickformat": ".0%"},
    )
    return figure("Do an item's neighbours share its category?", traces, x, y, 380, showlegend=True)
