"""A study's chart."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from recsys_core.charts.style import PALETTE, error_bars, figure, named_axis, text


def study(
    table: pd.DataFrame, title: str, x_title: str, measure: str, joined: bool, colour_order: Sequence[str] = ()
) -> go.Figure:
    """Thin whiskers are intervals over users, and thick bands the range over seeds."""
    levels, names = (list(dict.fromkeys(table[column])) for column in ("level", "series"))
    order = list(dict.fromkeys([*colour_order, *names]))
    single, traces = len(levels) == 1, []
    for n, name in enumerate(names):
        rows, colour = table[table["series"] == name], PALETTE[order.index(name) % len(PALETTE)]
        places = (
            np.array([n])
            if single
            else rows["level"].map(levels.index) + min(0.1, 0.6 / len(names)) * (n - (len(names) - 1) / 2)
        )
        shared = {"x": places.tolist(), "y": rows["value"].tolist(), "legendgroup": str(n)}
        if (rows["seeds"] > 1).any():
            band = error_bars(rows["value"], rows["least"], rows["most"], colour) | {"thickness": 9}
            traces.append(
                go.Scatter(
                    **shared,
                    error_y=band,
                    mode="markers",
                    opacity=0.35,
                    marker_color=colour,
                    showlegend=False,
                    hoverinfo="skip",
                )
            )
        traces.append(
            go.Scatter(
                **shared,
                name=text(name, 40),
                mode="lines+markers" if joined else "markers",
                marker={"color": colour, "size": 9},
                error_y=error_bars(rows["value"], rows["low"], rows["high"], colour),
                hovertemplate="%{y:.4f}",
            )
        )
    ticks = names if single else levels
    x = named_axis(ticks, 28) | {"title": "" if single else text(x_title), "range": [-0.5, len(ticks) - 0.5]}
    return figure(text(title), traces, x, {"title": measure}, 440, showlegend=not single)
