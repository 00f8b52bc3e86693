"""Recipes against their backbone."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from recsys_core.charts.style import GREY, PALETTE, error_bars, figure, named_axis, row_axis, text
from recsys_core.evaluation.tables import BETTER, UNCLEAR, WORSE
from recsys_core.self_supervision.controls import NO_SSL

_SCALE = [[0, "#EE9A62"], [0.5, "#EFF0F2"], [1, "#6FB4E3"]]
"""Pale enough for dark text, in both themes."""
_STRONGEST = 0.3


def heat_map(gains: pd.DataFrame, series: list[str], measure: str, x_title: str) -> go.Figure:
    """A row for each of `series`, empty until its run is done. The backbone's row holds its own figures."""
    buckets = list(dict.fromkeys(gains["bucket"]))
    shape = (len(series), len(buckets))
    shade, words, hover = np.full(shape, np.nan), np.full(shape, "…", dtype=object), np.full(shape, "", dtype=object)
    for row in gains.itertuples():
        place, column = (series.index(row.run), buckets.index(row.bucket)), buckets.index(row.bucket)
        tested = row.verdict in (BETTER, WORSE, UNCLEAR) and np.isfinite(row.gain)
        shade[place] = row.gain if tested else np.nan
        words[place] = (
            row.verdict if not tested else f"{row.gain:+.1%}" if row.verdict == UNCLEAR else f"<b>{row.gain:+.1%} ✱</b>"
        )
        hover[place] = (
            f"{text(row.run)}: {row.verdict}<br>{row.value:+.4f} ({row.low:+.4f} to "
            f"{row.high:+.4f})<br>{row.hits:,} hits, against {row.reference_hits:,}"
        )
        words[series.index(NO_SSL), column] = f"{row.reference:.4f}"
    cells = go.Heatmap(
        z=np.nan_to_num(shade).tolist(),
        text=words.tolist(),
        texttemplate="%{text}",
        textfont={"size": 13, "color": "#23262B"},
        hovertext=hover.tolist(),
        hoverinfo="text",
        zmin=-_STRONGEST,
        zmax=_STRONGEST,
        colorscale=_SCALE,
        showscale=False,
        xgap=3,
        ygap=3,
    )
    x = named_axis(buckets, 18) | {"title": x_title, "showgrid": False, "fixedrange": True}
    return figure(f"Change in {measure} from the backbone", [cells], x, row_axis(series), 120 + 40 * len(series))


def curves(gains: pd.DataFrame, title: str, x_title: str, measure: str) -> go.Figure:
    """For one bucket: each series over the levels of the setting that varies."""
    levels, names = (list(dict.fromkeys(gains[column])) for column in ("level", "run"))
    traces = [
        go.Scatter(
            x=(rows["level"].map(levels.index) + 0.05 * (n - (len(names) - 1) / 2)).tolist(),
            y=rows["gain"].tolist(),
            name=text(name, 32),
            mode="lines+markers",
            marker={"color": PALETTE[n % len(PALETTE)], "size": 9},
            error_y=error_bars(rows["gain"], rows["least"], rows["most"], PALETTE[n % len(PALETTE)]),
            hovertemplate="%{y:+.1%}",
        )
        for n, (name, rows) in enumerate(gains.groupby("run", sort=False))
    ]
    x = named_axis(list(map(str, levels))) | {"title": text(x_title)}
    y = {
        "title": f"Change in {measure}",
        "tickformat": "+.0%",
        "zeroline": True,
        "zerolinecolor": GREY,
        "zerolinewidth": 1.5,
    }
    return figure(text(title), traces, x, y, 420, showlegend=True)
