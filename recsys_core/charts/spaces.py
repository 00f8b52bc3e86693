"""The shape of a space: through training, on the circle, and against popularity."""

import pandas as pd
import plotly.graph_objects as go

from recsys_core.charts.style import Styles, figure, text


def alignment_and_uniformity(traces: dict[str, pd.DataFrame], styles: Styles) -> go.Figure:
    lines = [
        go.Scatter(
            x=rows["uniformity"].tolist(),
            y=rows["alignment"].tolist(),
            customdata=rows["step"].tolist(),
            name=text(label, 40),
            mode="lines+markers",
            line=styles[label].line,
            marker=styles[label].marker | {"size": [3] * (len(rows) - 1) + [13]},
            hovertemplate="step %{customdata:,}: alignment %{y:.2f}, uniformity %{x:.2f}",
        )
        for label, rows in traces.items()
        if len(rows)
    ]
    x, y = {"title": "Uniformity (lower is more evenly spread)"}, {"title": "Alignment (lower is closer)"}
    return figure("Alignment against uniformity, through training", lines, x, y, 420, showlegend=True)


def circle(densities: dict[str, pd.Series], styles: Styles) -> go.Figure:
    lines = [
        go.Scatterpolar(
            r=values.tolist(),
            theta=values.index.tolist(),
            name=text(label, 40),
            mode="lines",
            line=styles[label].line | {"width": 2},
            hovertemplate="%{r:.2f} times even",
        )
        for label, values in densities.items()
    ]
    faint = {"gridcolor": "rgba(138, 143, 152, 0.3)", "linecolor": "rgba(138, 143, 152, 0.3)"}
    polar = {
        "bgcolor": "rgba(0,0,0,0)",
        "angularaxis": {"showticklabels": False, **faint},
        "radialaxis": {"nticks": 4, "angle": 90, "tickangle": 90, "rangemode": "tozero", **faint},
    }
    return figure("Density of the items on the circle", lines, {}, {}, 360, polar=polar)


def lengths(medians: dict[str, pd.DataFrame], styles: Styles) -> go.Figure:
    lines = [
        go.Scatter(
            x=rows["users"].tolist(),
            y=rows["length"].tolist(),
            name=text(label, 40),
            line=styles[label].line,
            marker=styles[label].marker,
            mode="lines+markers",
            hovertemplate="%{x:,} users: %{y:.2f}",
        )
        for label, rows in medians.items()
    ]
    x = {"title": "Item popularity, in users", "type": "log", "minorloglabels": "complete"}
    return figure(
        "Vector length against popularity",
        lines,
        x,
        {"title": "Length, over the median item's", "rangemode": "tozero"},
        360,
    )
