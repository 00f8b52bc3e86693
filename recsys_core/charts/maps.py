"""Maps of item vectors."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import sequential

from recsys_core.charts.style import GREY, PALETTE, figure, text, texts

OTHER = "Other"
_SHADES = sequential.Viridis[2:]
"""Without the darkest end, which vanishes on a dark background."""
_MARK = "#D81B2E"
_HOVER = "%{text}<extra></extra>"


def _points(rows: pd.DataFrame, **style: object) -> go.Scattergl:
    labels = [
        f"{title}<br>{users:,} users" for title, users in zip(texts(rows["title"], 60), rows["users"], strict=True)
    ]
    coordinates = {axis: rows[axis].to_numpy(np.float32) for axis in "xy"}
    return go.Scattergl(
        **coordinates,
        text=labels,
        customdata=rows["index"].tolist(),
        mode="markers",
        hovertemplate=_HOVER,
        unselected={"marker": {"opacity": 0.7}},
        **style,
    )


def item_map(points: pd.DataFrame, title: str, marked: pd.DataFrame | None = None) -> go.Figure:
    """`points` has `x`, `y`, `index`, `title` and `users`, and is coloured by `group` if it has that too.

    The first row of `marked` is the chosen item, and the others are its neighbours.
    """
    points = points.sort_values("users", kind="stable")
    size = 4 if len(points) > 2000 else 7
    if "group" in points:
        names = [name for name in points["group"].value_counts().index if name != OTHER]
        traces = [
            _points(rows, name=text(name, 24), marker={"color": colour, "size": size, "opacity": 0.7})
            for name, colour in [(OTHER, GREY), *zip(names, PALETTE, strict=False)]
            if len(rows := points[points["group"] == name])
        ]
    else:
        ticks = [n * 10**power for power in range(8) for n in (1, 3) if n * 10**power <= points["users"].max()]
        bar = {
            "title": {"text": "Users"},
            "tickvals": np.log10(ticks),
            "ticktext": [f"{tick:,}" for tick in ticks],
            "thickness": 12,
            "len": 0.6,
        }
        shade = np.log10(points["users"].clip(lower=1).to_numpy(np.float32))
        traces = [
            _points(
                points,
                showlegend=False,
                marker={"color": shade, "colorscale": _SHADES, "colorbar": bar, "size": size, "opacity": 0.7},
            )
        ]
    notes = []
    if marked is not None and len(marked):
        ring = {"color": "white", "size": 10, "line": {"width": 2.5, "color": _MARK}}
        traces.append(_points(marked.iloc[1:], name="Its neighbours", marker=ring, showlegend=False))
        chosen = marked.iloc[0]
        notes = [
            {
                "x": chosen["x"],
                "y": chosen["y"],
                "text": text(chosen["title"], 40),
                "arrowcolor": _MARK,
                "arrowwidth": 2,
                "ay": -45,
                "bgcolor": _MARK,
                "font": {"color": "white"},
                "borderpad": 3,
            }
        ]
    hidden = {"visible": False}
    chart = figure(
        title,
        traces,
        hidden,
        hidden,
        600,
        showlegend="group" in points,
        dragmode="pan",
        annotations=notes,
        uirevision=title,
    )
    return chart.update_layout(legend_itemsizing="constant")
