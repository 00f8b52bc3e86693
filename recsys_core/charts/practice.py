"""The trade-offs of the In practice page."""

from typing import Any

import pandas as pd
import plotly.graph_objects as go
from plotly.colors import hex_to_rgb

from recsys_core.charts.style import ACCENT, GREY, PALETTE, WARM, error_bars, figure, named_axis, text, texts
from recsys_core.text import size

_MEASURES = {
    "reward": ("Reward", "Clicks per visitor so far"),
    "regret": ("Regret", "Clicks lost against the best shelf"),
    "tail": ("Tail exposure", "The tail's share of the shelf so far"),
}


def _line(rows: pd.DataFrame, x: pd.Series, colour: str, **style: Any) -> go.Scatter:
    whiskers = error_bars(rows["value"], rows["low"], rows["high"], colour)
    return go.Scatter(
        x=x.tolist(),
        y=rows["value"].tolist(),
        mode="lines+markers",
        marker={"color": colour, "size": 8},
        error_y=whiskers,
        hovertemplate="%{y:.4f}",
        **style,
    )


def cold_start(table: pd.DataFrame, title: str, measure: str) -> go.Figure:
    """The first method is the baseline."""
    arrivals, methods = list(dict.fromkeys(table["arrivals"])), table.groupby("method", sort=False)
    traces = [
        _line(
            rows,
            rows["arrivals"].map(arrivals.index) + 0.04 * (n - len(methods) / 2),
            colour,
            name=text(method, 44),
            line_dash="solid" if n else "dot",
        )
        for n, ((method, rows), colour) in enumerate(zip(methods, [GREY, *PALETTE], strict=False))
    ]
    x = named_axis(list(map(str, arrivals))) | {"title": "Interactions that have arrived"}
    return figure(title, traces, x, {"title": measure, "rangemode": "tozero"}, 440, showlegend=True)


def diversity(table: pd.DataFrame, against: str, measure: str) -> go.Figure:
    """Each rule's curve starts at the first row, the run as it is."""
    traces = []
    for (method, rows), colour in zip(table.iloc[1:-1].groupby("method", sort=False), PALETTE, strict=False):
        rows = pd.concat([table.iloc[:1], rows])
        traces.append(
            go.Scatter(
                x=rows[against].tolist(),
                y=rows["value"].tolist(),
                name=method,
                text=texts(rows["setting"]),
                line_color=colour,
                mode="lines+markers",
                hovertemplate="%{text}: %{y:.4f}<extra></extra>",
            )
        )
    ring = {"size": 16, "symbol": "circle-open", "color": WARM, "line": {"width": 3}}
    traces.append(
        _line(table.iloc[-1:], table[against].iloc[-1:], WARM, name="Your setting").update(marker=ring, mode="markers")
    )
    x = {"title": against.capitalize(), "tickformat": ".1%" if against == "coverage" else ".2f"}
    return figure(f"Accuracy against {against}", traces, x, {"title": measure}, 380, showlegend=True)


def _band(rows: pd.DataFrame, name: str, colour: str) -> list[go.Scatter]:
    x, fill = rows["round"].tolist(), f"rgba{(*hex_to_rgb(colour), 0.2)}"
    outline = go.Scatter(
        x=x + x[::-1],
        y=rows["high"].tolist() + rows["low"].tolist()[::-1],
        fill="toself",
        fillcolor=fill,
        mode="none",
        hoverinfo="skip",
        showlegend=False,
        legendgroup=name,
    )
    return [
        outline,
        go.Scatter(
            x=x,
            y=rows["value"].tolist(),
            name=name,
            legendgroup=name,
            mode="lines",
            line_color=colour,
            hovertemplate="%{y:.3~r}",
        ),
    ]


def exploration(table: pd.DataFrame, measure: str) -> go.Figure:
    policies = table[table["measure"] == measure].groupby("policy", sort=False)
    traces = [
        trace
        for (name, rows), colour in zip(policies, [*PALETTE[:4], GREY], strict=True)
        for trace in _band(rows, name, colour)
    ]
    title, unit = _MEASURES[measure]
    return figure(
        f"{title}, simulated",
        traces,
        {"title": "Round"},
        {"title": unit, "tickformat": ".0%" if measure == "tail" else ""},
        350,
        showlegend=True,
    )


def narrowing(table: pd.DataFrame) -> go.Figure:
    rows = table[table["policy"] == "UCB"]
    traces = [
        *_band(rows[rows["measure"] == "bound"], "Upper bound", WARM),
        *_band(rows[rows["measure"] == "estimate"], "Estimate", ACCENT),
    ]
    traces.append(
        go.Scatter(
            x=[1, rows["round"].max()],
            y=[rows["truth"].iloc[0]] * 2,
            name="Truth",
            mode="lines",
            line={"color": GREY, "dash": "dot"},
        )
    )
    # Until it is first shown, the bound is as high as can be.
    top = 1.5 * rows.loc[(rows["measure"] == "bound") & (rows["round"] > 4), "high"].max()
    y = {"title": "Click rate", "tickformat": ".1%", "range": [0, top]}
    return figure(
        f"UCB on a new item: {text(rows['watched'].iloc[0], 30)}",
        traces,
        {"title": "Round", "type": "log", "minorloglabels": "complete"},
        y,
        350,
        showlegend=True,
    )


def accuracy_and_cost(table: pd.DataFrame, x: str, x_title: str, cost: str, cost_title: str) -> list[go.Figure]:
    axis = {"title": x_title} | (
        {"tickformat": ".0%"} if x == "share" else {"type": "log", "tickvals": table[x].tolist()}
    )
    costs = go.Scatter(
        x=table[x].tolist(),
        y=table[cost].tolist(),
        mode="lines+markers",
        marker={"color": WARM, "size": 8},
        hovertemplate="%{y:.3g}<extra></extra>",
    )
    return [
        figure(
            "Accuracy",
            [_line(table, table[x], ACCENT, name="")],
            axis,
            {"title": "NDCG@20", "rangemode": "tozero"},
            320,
        ),
        figure("Cost", [costs], axis, {"title": cost_title, "rangemode": "tozero"}, 320),
    ]


def indexes(table: pd.DataFrame, against: str) -> go.Figure:
    values = table[against] / (1e6 if against == "bytes" else 1)
    traces = [
        go.Scatter(
            x=values[rows.index].tolist(),
            y=rows["recall"].tolist(),
            name=name,
            mode="lines+markers",
            marker={"color": colour, "size": 9},
            text=[f"{row.probes} probes, {size(row.bytes)}" for row in rows.itertuples()],
            hovertemplate="%{y:.1%}, %{text}",
        )
        for (name, rows), colour in zip(table.groupby("index", sort=False), [GREY, *PALETTE], strict=False)
    ]
    title, unit = (
        ("memory", "Megabytes") if against == "bytes" else ("latency", "Milliseconds for one user, on one core")
    )
    return figure(
        f"Recall against {title}",
        traces,
        {"title": unit, "rangemode": "tozero"},
        {"title": "Share of the exact top 20", "tickformat": ".0%"},
        350,
        showlegend=True,
    )
