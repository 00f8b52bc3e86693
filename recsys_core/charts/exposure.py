"""Charts of what the lists hold."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import sample_colorscale

from recsys_core.charts.style import ACCENT, Styles, error_bars, figure, named_axis, row_axis, text, texts
from recsys_core.evaluation.exposure import EXPOSURE_NAMES, EXPOSURE_SHARES


def places(shares: pd.DataFrame) -> go.Figure:
    """`shares` is rows x buckets, and each row adds up to 1."""
    shares = shares.loc[:, shares.sum() > 0]
    colours = sample_colorscale("Viridis", np.linspace(0.92, 0.1, shares.shape[1]).tolist())
    bars = [
        go.Bar(
            x=shares[bucket].tolist(),
            name=bucket,
            orientation="h",
            marker_color=colour,
            text=[f"{share:.0%}" if share > 0.09 else "" for share in shares[bucket]],
            textposition="inside",
            textangle=0,
            insidetextanchor="middle",
            hovertemplate="%{x:.1%} on items with %{fullData.name} users<extra></extra>",
        )
        for bucket, colour in zip(shares, colours, strict=True)
    ]
    x = {"title": "Share of list places, by the item's number of users", "tickformat": ".0%", "range": [0, 1]}
    return figure(
        "Exposure against popularity",
        bars,
        x,
        row_axis(list(shares.index), 28),
        max(380, 140 + 26 * len(shares)),
        barmode="stack",
        showlegend=True,
    )


def accuracy_against(table: pd.DataFrame, styles: Styles, measure: str, other: str, height: int = 380) -> go.Figure:
    """`table` is a leaderboard with the values of the exposure measure `other` in a column "other"."""
    name, is_share = EXPOSURE_NAMES[other], other in EXPOSURE_SHARES
    points = [
        go.Scatter(
            x=rows["other"].tolist(),
            y=rows["value"].tolist(),
            name=text(run, 32),
            mode="markers",
            marker=styles[run].marker | {"size": 11},
            error_y=error_bars(rows["value"], rows["low"], rows["high"], styles[run].colour),
            text=[text(run)],
            hovertemplate="<b>%{text}</b><br>%{y:.4f} at %{x}<extra></extra>",
        )
        for run, rows in table.groupby("run", sort=False)
    ]
    return figure(
        f"Accuracy against {name.lower()}",
        points,
        {"title": name, "showgrid": True, "tickformat": "~%" * is_share, "hoverformat": ".1%" if is_share else ".3f"},
        {"title": measure},
        height,
        showlegend=True,
    )


def overlap(shares: pd.DataFrame) -> go.Figure:
    names = list(shares.index)
    cells = go.Heatmap(
        z=shares.to_numpy().tolist(),
        zmin=0,
        zmax=1,
        colorscale=[[0, "#EEF5FA"], [1, ACCENT]],
        text=[["" if np.isnan(share) else f"{share:.0%}" for share in row] for row in shares.to_numpy()],
        texttemplate="%{text}",
        customdata=[[f"{first} and {second}" for second in texts(names)] for first in texts(names)],
        hovertemplate="%{customdata}: %{z:.0%}<extra></extra>",
        hoverongaps=False,
        showscale=False,
        xgap=2,
        ygap=2,
    )
    return figure(
        "Share of a user's list that two runs have in common",
        [cells],
        named_axis(names, 20) | {"showgrid": False},
        row_axis(names, 24),
        max(320, 120 + 34 * len(names)),
    )
