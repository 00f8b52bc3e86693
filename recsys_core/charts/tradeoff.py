"""Tail recall against overall recall."""

import pandas as pd
import plotly.graph_objects as go

from recsys_core.charts.style import ACCENT, GREY, WARM, Styles, figure, row_axis, text
from recsys_core.evaluation.tradeoff import OVERALL_RECALL, TAIL_RECALL
from recsys_core.workspace.tradeoff import describe_point

_DASHES = {"base + penalty": "dot", "blend": "dash"}


def tradeoff(
    table: pd.DataFrame, styles: Styles, start: pd.Series, chosen: pd.Series, budget: float, on_test: bool
) -> go.Figure:
    x, y = ("overall", "tail") if on_test else ("validation_overall", "validation_tail")
    traces = []
    for method, rows in table.groupby("method", sort=False):
        style, dash = styles[rows["run"].iloc[0]], _DASHES.get(method.rpartition(": ")[2], "solid")
        traces.append(
            go.Scatter(
                x=rows[x].tolist(),
                y=rows[y].tolist(),
                name=text(method, 50),
                mode="lines+markers",
                line={"color": GREY if dash == "dot" else style.colour, "dash": dash, "width": 2},
                marker={"size": 5, "symbol": style.symbol},
                text=[f"<b>{text(method)}</b><br>{describe_point(row)}" for _, row in rows.iterrows()],
                customdata=rows[["tail_share", "coverage"]].to_numpy().tolist(),
                hovertemplate="%{text}<br>overall %{x:.4f}, tail %{y:.4f}<br>tail share %{customdata[0]:.1%}, coverage "
                "%{customdata[1]:.1%}<extra></extra>",
            )
        )
    ring = {"size": 18, "symbol": "circle-open", "color": WARM, "line": {"width": 3}}
    traces.append(
        go.Scatter(
            x=[chosen[x]], y=[chosen[y]], mode="markers", marker=ring, name="Chosen on validation", hoverinfo="skip"
        )
    )
    floor, top = (1 - budget) * start[x], table[x].max()
    least = max(table[x].min(), start[x] * (1 - max(0.15, 1.5 * budget)))
    highest = table.loc[table[x] >= least, y].max()
    limit = {
        "type": "line",
        "x0": floor,
        "x1": floor,
        "y0": 0,
        "y1": 1,
        "yref": "paper",
        "line": {"color": GREY, "width": 1},
    }
    note = {
        "x": floor,
        "y": 1,
        "yref": "paper",
        "text": "budget",
        "showarrow": False,
        "xanchor": "left",
        "font": {"color": GREY},
    }
    lowest, margin = table.loc[table[x] >= least, y].min(), 0.04 * (top - least) or 0.01
    axes = (
        {"title": OVERALL_RECALL, "range": [least - margin, top + margin]},
        {"title": TAIL_RECALL, "range": [0.9 * lowest, 1.1 * highest or 0.01]},
    )
    title = f"What the tail costs, on {'the test part' if on_test else 'validation'}"
    return figure(title, traces, *axes, 480, showlegend=True, shapes=[limit], annotations=[note])


def attention(groups: list[tuple[str, float]]) -> go.Figure:
    names, shares = zip(*groups, strict=True)
    bars = go.Bar(x=shares, orientation="h", marker_color=ACCENT, texttemplate="%{x:.1%}", hoverinfo="skip")
    x = {"title": "Share of the attention", "tickformat": ".0%"}
    return figure("The groups that it attends to most", [bars], x, row_axis(list(names), 96), 110 + 30 * len(names))
