"""Learning curves."""

import pandas as pd
import plotly.graph_objects as go

from recsys_core.charts.style import ACCENT, GREY, RunStyle, figure, text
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
        figure(title, traces, {"title": "Step, epoch or trial"}, {"title": unit}, height, showlegend=len(traces) > 1)
        if traces
        else None
    )


def _trial_points(trials: pd.DataFrame, x: pd.Series) -> go.Scatter:
    symbols = ["circle" if state == "complete" else "circle-open" for state in trials["state"]]
    marker = {"color": ACCENT, "size": 9, "symbol": symbols}
    return go.Scatter(
        x=x.tolist(),
        y=trials["value"].tolist(),
        mode="markers",
        marker=marker,
        hovertemplate="%{x:.3g}: %{y:.4f}<extra></extra>",
    )


def search_progress(trials: pd.DataFrame) -> go.Figure:
    """`trials` has `value`, `state` and a column for each setting."""
    numbers = pd.Series(range(1, len(trials) + 1))
    best = trials["value"].where(trials["state"] == "complete").cummax().ffill()
    line = go.Scatter(
        x=numbers.tolist(), y=best.tolist(), mode="lines", line={"color": GREY, "shape": "hv"}, hoverinfo="skip"
    )
    return figure(
        "The search, and its best so far",
        [line, _trial_points(trials, numbers)],
        {"title": "Trial"},
        {"title": "Validation NDCG@20"},
        330,
    )


def search_by_setting(trials: pd.DataFrame, setting: str) -> go.Figure:
    x = {"title": text(setting), "type": "log" if trials[setting].min() > 0 else "linear", "minorloglabels": "complete"}
    return figure(
        f"Accuracy against {text(setting)}",
        [_trial_points(trials, trials[setting])],
        x,
        {"title": "Validation NDCG@20"},
        285,
    )
