"""One look for every chart. The colours are safe for colour-blind readers, on light and dark backgrounds."""

import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import plotly.graph_objects as go

from recsys_core.text import shorten
from recsys_core.workspace.run import Run

# Okabe and Ito's palette, continued with Paul Tol's.
PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#9467BD", "#999933", "#AA3377", "#44AA99"]
ACCENT, WARM, GREY = PALETTE[0], PALETTE[5], "#8A8F98"
POPULARITY_AXIS = "Item popularity, in users (head to tail)"
_FAINT = "rgba(138, 143, 152, 0.14)"
_SYMBOLS = ["circle", "square", "diamond", "triangle-up", "triangle-down", "pentagon", "star"]
_BASELINES = {
    "popularity": (GREY, "circle-open"),
    "trending": ("#A08C74", "square-open"),
    "buy-again": ("#6F8F8A", "diamond-open"),
}


@dataclass(frozen=True)
class RunStyle:
    colour: str
    symbol: str
    dash: str = "solid"

    @property
    def marker(self) -> dict[str, Any]:
        return {"color": self.colour, "symbol": self.symbol, "size": 8, "line": {"width": 1.5, "color": self.colour}}

    @property
    def line(self) -> dict[str, Any]:
        return {"color": self.colour, "width": 1.5, "dash": self.dash}


Styles = dict[str, RunStyle]


def run_styles(runs: Iterable[Run]) -> Styles:
    """By label. A run keeps the number that it was stored with, so it looks the same on every page."""
    return {
        run.label: RunStyle(*_BASELINES[run.info.model], dash="dot")
        if run.is_baseline
        else RunStyle(PALETTE[run.info.colour % len(PALETTE)], _SYMBOLS[run.info.colour % len(_SYMBOLS)])
        for run in runs
    }


def text(value: object, length: int = 70) -> str:
    """Users' text for any part of a figure. Plotly would read tags in it."""
    return html.escape(shorten(str(value), length), quote=False)


def texts(values: Iterable[object], length: int = 70) -> list[str]:
    return [text(value, length) for value in values]


def figure(
    title: str, traces: list[Any], x: dict[str, Any], y: dict[str, Any], height: int = 360, **layout: Any
) -> go.Figure:
    base: dict[str, Any] = {
        "title": {
            "text": title,
            "font": {"size": 15},
            "x": 0,
            "xref": "container",
            "y": 1,
            "yanchor": "top",
            "pad": {"t": 6},
        },
        # Measuring labels costs the browser a second drawing, so only charts with names or a legend do it.
        "xaxis": {"automargin": bool(layout.get("showlegend") or "ticktext" in x), **x},
        "yaxis": {"automargin": "ticktext" in y, "exponentformat": "none", **y},
        "height": height,
        "margin": {"l": 66 * ("title" in y), "r": 12, "t": 40, "b": 56 * ("title" in x)},
        "showlegend": False,
        "legend": {"orientation": "h", "x": 0, "y": 0, "yref": "container", "yanchor": "bottom", "font": {"size": 12}},
        "hovermode": "closest",
    }
    base["legend"]["traceorder"] = "normal"
    return go.Figure(traces, base | layout)


def named_axis(names: list[str], length: int = 36) -> dict[str, Any]:
    """For traces placed at 0, 1, 2 and on. A category axis would merge names that are equal once shortened."""
    return {
        "tickmode": "array",
        "tickvals": list(range(len(names))),
        "ticktext": texts(names, length),
        "zeroline": False,
    }


def row_axis(names: list[str], length: int = 36) -> dict[str, Any]:
    return named_axis(names, length) | {"range": [len(names) - 0.4, -0.6], "showgrid": False, "fixedrange": True}


def error_bars(value: Any, low: Any, high: Any, colour: str) -> dict[str, Any]:
    return {"array": list(high - value), "arrayminus": list(value - low), "color": colour, "thickness": 1.2, "width": 0}


def alternate_bands(edges: Sequence[float]) -> list[dict[str, Any]]:
    """Shapes that shade every other stretch between `edges`."""
    band = {
        "type": "rect",
        "y0": 0,
        "y1": 1,
        "yref": "paper",
        "fillcolor": _FAINT,
        "line": {"width": 0},
        "layer": "below",
    }
    return [band | {"x0": start, "x1": end} for start, end in zip(edges[::2], edges[1::2], strict=False)]
