"""Charts of accuracy. Whiskers are always 95% intervals."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from recsys_core.charts.style import GREY, Styles, alternate_bands, error_bars, figure, named_axis, row_axis, text
from recsys_core.evaluation.tables import BETTER, WORSE

_LEGEND_LENGTH = 26
"""Two columns of these fit under a chart of half the page."""
_INTERVAL = "%{customdata[0]:.4f} to %{customdata[1]:.4f}"


def leaderboard(board: pd.DataFrame, styles: Styles, measure: str, least_height: int = 0) -> go.Figure:
    bars = go.Bar(
        x=board["value"].tolist(),
        orientation="h",
        width=0.62,
        marker_opacity=0.75,
        marker_color=[styles[run].colour for run in board["run"]],
        error_x=error_bars(board["value"], board["low"], board["high"], "#6B7078") | {"width": 4, "thickness": 1.5},
        customdata=board[["low", "high", "hits"]].to_numpy().tolist(),
        hovertemplate=f"%{{x:.4f}} ({_INTERVAL})<br>%{{customdata[2]:,}} hits<extra></extra>",
    )
    height = max(least_height, 110 + 28 * len(board))
    return figure(
        f"Overall {measure}",
        [bars],
        {"title": measure, "rangemode": "tozero", "showgrid": True},
        row_axis(board["run"].tolist()),
        height,
    )


def _dodged(table: pd.DataFrame) -> Iterator[tuple[str, dict[str, np.ndarray], np.ndarray]]:
    """Each run's columns, with places beside the other runs' so that whiskers do not overlap."""
    columns, (codes, runs) = {name: table[name].to_numpy() for name in table}, pd.factorize(table["run"])
    step = min(0.12, 0.7 / len(runs))
    for n, run in enumerate(runs):
        rows = np.flatnonzero(codes == n)
        places = np.arange(len(rows)) + step * (n - (len(runs) - 1) / 2)
        yield run, {name: column[rows] for name, column in columns.items()}, places


def _bucket_figure(
    title: str, traces: list[Any], table: pd.DataFrame, x_title: str, y: dict[str, Any], **layout: Any
) -> go.Figure:
    labels = list(dict.fromkeys(table["bucket"]))
    x = named_axis(labels, 18) | {"title": x_title, "range": [-0.5, len(labels) - 0.5], "showgrid": False}
    empty = table.groupby("bucket", sort=False)["value"].count().to_numpy() == 0
    notes = [{"x": n, "y": 0.5, "yref": "paper", "text": "no data", "showarrow": False} for n in np.flatnonzero(empty)]
    bands = alternate_bands([n - 0.5 for n in range(len(labels) + 1)])
    return figure(
        title, traces, x, y, 370 + 10 * len(traces), showlegend=True, annotations=notes, shapes=bands, **layout
    )


def by_bucket(
    table: pd.DataFrame, styles: Styles, title: str, measure: str, x_title: str, joined: bool = True
) -> go.Figure:
    traces = [
        go.Scatter(
            x=places.tolist(),
            y=rows["value"].tolist(),
            name=text(run, _LEGEND_LENGTH),
            mode="lines+markers" if joined else "markers",
            cliponaxis=False,
            marker=styles[run].marker,
            line=styles[run].line | {"width": 1},
            error_y=error_bars(rows["value"], rows["low"], rows["high"], styles[run].colour),
            text=[text(run)] * len(places),
            customdata=np.column_stack([rows[name] for name in ("low", "high", "hits", "targets")]).tolist(),
            hovertemplate=f"<b>%{{text}}</b><br>%{{y:.4f}} ({_INTERVAL})<br>%{{customdata[2]:,}} hits among "
            f"%{{customdata[3]:,}} test items<extra></extra>",
        )
        for run, rows, places in _dodged(table)
    ]
    return _bucket_figure(title, traces, table, x_title, {"title": measure, "rangemode": "tozero"})


def differences(table: pd.DataFrame, styles: Styles, reference: str, measure: str, x_title: str) -> go.Figure:
    """A solid marker is a difference that the corrected test supports."""
    traces = [
        go.Scatter(
            x=places.tolist(),
            y=rows["value"].tolist(),
            name=text(run, _LEGEND_LENGTH),
            mode="markers",
            marker=styles[run].marker
            | {"size": 10, "opacity": np.where(np.isin(rows["verdict"], [BETTER, WORSE]), 1, 0.3).tolist()},
            error_y=error_bars(rows["value"], rows["low"], rows["high"], styles[run].colour),
            text=[f"<b>{text(run)}</b>: {verdict}" for verdict in rows["verdict"]],
            customdata=np.column_stack([rows["low"], rows["high"]]).tolist(),
            hovertemplate=f"%{{text}}<br>%{{y:+.4f}} ({_INTERVAL})<extra></extra>",
        )
        for run, rows, places in _dodged(table)
    ]
    y = {"title": f"Difference in {measure}", "zeroline": True, "zerolinecolor": GREY, "zerolinewidth": 1.5}
    return _bucket_figure(f"Each run minus {text(reference, 40)}", traces, table, x_title, y)
