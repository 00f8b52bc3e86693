"""Learning curves."""

import pandas as pd
import plotly.graph_objects as go

from recsys_core.charts.style import RunStyle, figure, text
from recsys_core.progress import Point

_TITLES = {"loss": ("Training loss", "Loss"), "validation": ("Accuracy on validation", "NDCG@20")}


def learning_curves(curves: dict[str, tuple[list[Point], RunStyle]], field: str, height: int = 280) -> go.Figure | None:
    """`field` is "loss" or "validation". None if no curve has it. A refit is drawn dashed."""
    traces = []
    for name, (curve, style) in curves.items():
        points = pd.DataFrame(map(vars, curve), columns=["stage", "step", field]).dropna()
        for n, (stage, rows) in enumerate(points.groupby("stage", sort=False)):
            traces.append(
                go.Scatter(
                    x=rows["step"].tolist(),
                    y=rows[field].tolist(),
                    name=text(name if len(curves) > 1 else stage, 32),
                    mode="lines" if len(rows) > 1 else "markers",
                    line={"color": style.colour, "width": 2, "dash": "dash" if n else "solid"},
                    hovertemplate="step %{x:,}: %{y:.4f}",
                )
            )
    title, unit = _TITLES[field]
    return (
        figure(title, traces, {"title": "Step or epoch"}, {"title": unit}, height, showlegend=len(traces) > 1)
        if traces
        else None
    )
