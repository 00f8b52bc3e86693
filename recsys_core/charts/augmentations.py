"""One user before and after an augmentation, and its effect on each bucket."""

from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from recsys_core.charts.style import ACCENT, GREY, PALETTE, WARM, figure, named_axis, text, texts
from recsys_core.workspace.augmenting import AugmentationPreview

Titled = Sequence[tuple[Hashable, str]]
_COLOURS = {"kept": GREY, "moved": ACCENT, "removed": WARM, "added": PALETTE[2]}
_SYMBOLS = {"kept": "circle", "moved": "circle", "removed": "x", "added": "cross"}
_HIDDEN = {"visible": False, "fixedrange": True}


def _lines(segments: list[tuple[float, float, float, float]], state: str, **more: Any) -> go.Scatter:
    x, y = ([end for segment in segments for end in (segment[n], segment[n + 2], None)] for n in (0, 1))
    line = {
        "color": _COLOURS[state],
        "width": 1.2 if state == "kept" else 2,
        "dash": "dot" if state == "removed" else "solid",
    }
    return go.Scatter(x=x, y=y, mode="lines", line=line, name=state.capitalize(), hoverinfo="skip", **more)


def _heading(x: float, words: str, anchor: str) -> dict[str, Any]:
    return {"x": x, "y": -1, "text": f"<b>{words}</b>", "showarrow": False, "xanchor": anchor}


def before_and_after(before: Titled, after: Titled, title: str, length: int = 32) -> go.Figure:
    """Two lists, with a line wherever an item is in both."""
    unmatched, links = list(range(len(after))), {}
    for place, (item, _) in enumerate(before):
        if (found := next((n for n in unmatched if after[n][0] == item), None)) is not None:
            links[place] = found
            unmatched.remove(found)
    ranks = {place: rank for rank, place in enumerate(sorted(links, key=links.__getitem__))}
    moves = {place: "kept" if ranks[place] == rank else "moved" for rank, place in enumerate(links)}
    traces = [
        _lines([(0, a, 1, b) for a, b in links.items() if moves[a] == state], state, showlegend=False)
        for state in ("kept", "moved")
    ]
    states = [moves.get(place, "removed") for place in range(len(before))]
    arrivals = {found: moves[place] for place, found in links.items()}
    points = [(0, n, name, states[n]) for n, (_, name) in enumerate(before)]
    points += [(1, n, name, arrivals.get(n, "added")) for n, (_, name) in enumerate(after)]
    for state, rows in pd.DataFrame(points, columns=["x", "y", "title", "state"]).groupby("state", sort=False):
        traces.append(
            go.Scatter(
                x=rows["x"].tolist(),
                y=rows["y"].tolist(),
                text=texts(rows["title"], length),
                hovertext=texts(rows["title"], 100),
                hoverinfo="text",
                mode="markers+text",
                textposition=["middle right" if x else "middle left" for x in rows["x"]],
                marker={"color": _COLOURS[state], "symbol": _SYMBOLS[state], "size": 9},
                name=state.capitalize(),
            )
        )
    rows = max(len(before), len(after))
    notes = [_heading(0, "Before", "right"), _heading(1, "After", "left")]
    x, y = _HIDDEN | {"range": [-3, 4]}, _HIDDEN | {"range": [rows, -1.6]}
    return figure(title, traces, x, y, 130 + 24 * rows, showlegend=True, annotations=notes)


def neighbourhood(preview: AugmentationPreview, user: str) -> go.Figure:
    """The user, some of their items, and for each a few of its other users."""
    items = list(dict.fromkeys(item for _, item, _ in preview.edges))
    middle, others = (len(items) - 1) / 2, []
    segments: dict[str, list[tuple[float, float, float, float]]] = {}
    for row, item in enumerate(items):
        edges = [(who, state) for who, end, state in preview.edges if end == item]
        fans = [edge for edge in edges if edge[0] != user]
        for who, state in edges:
            y = row + 0.28 * (fans.index((who, state)) - (len(fans) - 1) / 2) if who != user else middle
            segments.setdefault(state, []).append((0, y, 1, row) if who == user else (3, row, 4, y))
            others += [(y, who)] * (who != user)
    traces = [_lines(lines, state) for state, lines in segments.items()]
    dots: dict[str, Any] = {"showlegend": False, "hoverinfo": "text", "mode": "markers"}
    titles = [title for _, title in items]
    traces += [
        go.Scatter(x=[0], y=[middle], hovertext=[text(user)], marker={"color": ACCENT, "size": 18}, **dots),
        go.Scatter(
            x=[4] * len(others),
            y=[y for y, _ in others],
            hovertext=texts(who for _, who in others),
            marker={"color": GREY, "size": 6},
            **dots,
        ),
        go.Scatter(
            x=[2] * len(items),
            y=list(range(len(items))),
            text=texts(titles, 38),
            hovertext=texts(titles, 100),
            **dots | {"mode": "text"},
        ),
    ]
    notes = [
        _heading(0, "User", "center"),
        _heading(2, "Items, most popular first", "center"),
        _heading(4.2, "Other users", "right"),
    ]
    axes = _HIDDEN | {"range": [-0.25, 4.25]}, _HIDDEN | {"range": [len(items), -1.6]}
    return figure(
        f"Part of the graph around user {text(user, 24)}",
        traces,
        *axes,
        130 + 30 * len(items),
        showlegend=True,
        annotations=notes,
    )


def vector(preview: AugmentationPreview, user: str) -> go.Figure:
    before, after = (values[:32] for values in preview.vectors)
    traces = [
        go.Bar(y=before, name="Before", marker_color=GREY, opacity=0.6, hoverinfo="y"),
        go.Scatter(y=after, name="After", mode="markers", marker={"color": ACCENT, "size": 7}, hoverinfo="y"),
    ]
    title = f"The first {len(before)} entries of user {text(user, 24)}'s vector"
    return figure(title, traces, _HIDDEN, {"title": "Value"}, 240, showlegend=True)


def effects(preview: AugmentationPreview, x_title: str) -> go.Figure:
    table = pd.DataFrame(map(dict, preview.effects), columns=["measure", "bucket", "value"])
    traces = [
        go.Bar(y=rows["value"].tolist(), name=measure, marker_color=colour, hovertemplate="%{y:.1%}")
        for (measure, rows), colour in zip(table.groupby("measure", sort=False), PALETTE, strict=False)
    ]
    x = named_axis(list(dict.fromkeys(table["bucket"]))) | {"title": x_title}
    return figure(
        "What it does to each bucket", traces, x, {"title": "Share", "tickformat": ".0%"}, 420, showlegend=True
    )
