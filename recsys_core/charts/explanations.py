"""Charts of one explanation."""

import plotly.graph_objects as go

from recsys_core.charts.style import ACCENT, GREY, WARM, figure, row_axis
from recsys_core.text import count
from recsys_core.workspace.explaining import Explanation

_SHOWN = 8
_BARS = {
    "distance": ("The nearest items in the history", "Distance between the items"),
    "cosine": ("The most similar items in the history", "Cosine between the item vectors"),
    "drop": ("What the item loses without each history item", "Fall in log-probability"),
}


def contributions(explanation: Explanation) -> go.Figure:
    top, rest = explanation.contributions[:_SHOWN], explanation.contributions[_SHOWN:]
    names, values = [part.title for part in top], [part.value for part in top]
    if explanation.kind != "exact":
        title, unit = _BARS[explanation.measure]
        bars = go.Bar(x=values, orientation="h", marker_color=ACCENT, texttemplate="%{x:.2f}", hoverinfo="skip")
        return figure(title, [bars], {"title": unit}, row_axis(names, 44), 110 + 28 * len(names))
    if rest:
        names, values = (
            [*names, f"{count(len(rest), 'other item')} together"],
            [*values, sum(part.value for part in rest)],
        )
    if explanation.remainder_means:
        names, values = [*names, explanation.remainder_means.capitalize()], [*values, explanation.remainder]
    steps = go.Waterfall(
        x=[*values, 0],
        y=list(range(len(values) + 1)),
        measure=["relative"] * len(values) + ["total"],
        orientation="h",
        text=[*(f"{value:+.3g}" for value in values), f"{explanation.score:.3g}"],
        textposition="auto",
        cliponaxis=False,
        increasing={"marker": {"color": ACCENT}},
        decreasing={"marker": {"color": WARM}},
        totals={"marker": {"color": GREY}},
        connector={"line": {"color": GREY, "width": 0.5}},
        hoverinfo="skip",
    )
    return figure(
        "What each history item adds to the score",
        [steps],
        {"title": "Score"},
        row_axis([*names, "Score"], 44),
        138 + 28 * len(names),
    )
