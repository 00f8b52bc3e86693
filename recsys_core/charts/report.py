"""One HTML file that opens offline, made of the pages' own charts; and the leaderboard as LaTeX."""

from collections.abc import Callable, Iterator
from datetime import date
from html import escape
from pathlib import Path

import pandas as pd
import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from recsys_core.charts import accuracy, data, explanations
from recsys_core.charts.style import POPULARITY_AXIS, run_styles
from recsys_core.datasets import describing
from recsys_core.evaluation.buckets import Buckets
from recsys_core.evaluation.protocols import PROTOCOLS
from recsys_core.text import count
from recsys_core.workspace import findings, reproducing, views
from recsys_core.workspace.comparison import Comparison
from recsys_core.workspace.explaining import Explanation
from recsys_core.workspace.run import Run
from recsys_core.workspace.storage import replacing

Explain = Callable[[Run, str, str], Explanation]
_EXAMPLES = 3
# The policy makes the browser itself refuse any request, whatever a title holds.
_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:">
<title>{title}</title>
<style>
body {{font: 16px/1.5 system-ui, sans-serif; color: #23262b; max-width: 60rem; margin: 2rem auto; padding: 0 1.5rem}}
h2 {{margin-top: 2.5rem}} small {{color: #646a73; display: block}}
table {{border-collapse: collapse; margin: 1rem 0; font-size: 0.9rem; font-variant-numeric: tabular-nums}}
th, td {{padding: 0.3rem 0.8rem; border-bottom: 1px solid #e2e5e9; text-align: right}}
:is(th, td):first-child {{text-align: left; padding-left: 0; overflow-wrap: anywhere}}
pre {{background: #f4f5f7; padding: 1rem; white-space: pre-wrap; overflow-wrap: anywhere; font-size: 0.8rem}}
</style>
<script>{library}</script></head>
<body><h1>{title}</h1>
{body}
</body></html>"""
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}",
}  # fmt: skip


def _tag(name: str, *sentences: str) -> str:
    return f"<{name}>{escape(' '.join(filter(None, sentences)))}</{name}>"


def _chart(figure: go.Figure) -> str:
    figure.update_layout(
        template="plotly_white", font_family="system-ui, sans-serif", xaxis_automargin=True, yaxis_automargin=True
    )
    config = {"displaylogo": False, "showSendToCloud": False, "responsive": True}
    return str(figure.to_html(config, include_plotlyjs=False, full_html=False, default_height=figure.layout.height))


def _table(frame: pd.DataFrame) -> str:
    return str(frame.to_html(index=False, border=0, na_rep="", escape=True))


def _board(comparison: Comparison) -> pd.DataFrame:
    board = comparison.leaderboard()
    table = pd.DataFrame({"Run": board["run"], findings.measure_name(comparison): board["value"].map("{:.4f}".format)})
    table["95% interval"] = [f"{row.low:.4f} to {row.high:.4f}" for row in board.itertuples()]
    if comparison.baseline:
        table["Gain"], table["Paired test"] = board["gain"].map("{:+.1%}".format, na_action="ignore"), board["verdict"]
    return table.assign(Seconds=board["seconds"].map("{:.1f}".format, na_action="ignore")).fillna("")


def _results(comparison: Comparison) -> Iterator[str]:
    styles, measure, by_bucket = (
        run_styles(comparison.runs),
        findings.measure_name(comparison),
        comparison.by_popularity(),
    )
    yield _tag("h2", "Which model is best, and is it real?")
    yield _tag(
        "p",
        findings.best_overall(comparison),
        findings.gain_over_baseline(comparison),
        findings.short_lists(comparison),
    )
    yield _chart(accuracy.leaderboard(comparison.leaderboard(), styles, measure))
    yield _table(_board(comparison))
    against = f"Gains and tests are against {comparison.baseline.label}." if comparison.baseline else ""
    yield _tag(
        "small",
        against,
        comparison.reach.summary,
        "Intervals and tests cover the sampling of users, not training noise.",
    )
    yield _tag("h2", "Which serves the tail?")
    yield _tag("p", findings.best_in_tail(comparison), findings.unreached_buckets(by_bucket))
    yield _chart(accuracy.by_bucket(by_bucket.table, styles, PROTOCOLS[1].question, measure, POPULARITY_AXIS))
    yield _tag("small", PROTOCOLS[1].method, "Whiskers are 95% intervals.")


def _examples(comparison: Comparison, explain: Explain) -> Iterator[str]:
    run = next((run for run in comparison.ranked_runs() if run.can_score and not run.is_baseline), None)
    if run is None:
        return
    yield _tag("h2", f"Why {run.label} recommends what it does")
    for user in views.example_users([run], views.STARTS[0], 10, comparison.tail_edge)[:_EXAMPLES]:
        rows, id = views.user_list(run, user, 10), run.dataset.users["id"].iloc[user]
        if len(rows):
            row = rows.loc[rows["hit"].idxmax()]
            explanation = explain(run, id, row["item"])
            yield _tag("h3", f"User {id}, place {row['rank']}")
            yield _tag("p", explanation.sentence, "The user went on to have it." * bool(row["hit"]))
            if explanation.contributions and not explanation.fallback:
                yield _chart(explanations.contributions(explanation))


def _sections(comparison: Comparison, explain: Explain) -> Iterator[str]:
    dataset, info, buckets = comparison.dataset, comparison.dataset.info, Buckets.at([comparison.tail_edge])
    sizes = ", ".join(
        count(n, noun) for n, noun in ((info.users, "user"), (info.items, "item"), (info.interactions, "interaction"))
    )
    yield _tag("p", f"{sizes}.", describing.split_summary(dataset))
    yield from (f"<p><b>{escape(warning)}</b></p>" for warning in comparison.reach.warnings)
    yield _tag("h2", "How long is the tail?")
    yield _tag("p", findings.concentration(dataset, comparison.tail_edge))
    shares = describing.group_shares(dataset, buckets.of(dataset.test.popularity), buckets.labels)
    yield _chart(data.long_tail(describing.long_tail(dataset), shares, False, 300))
    if comparison.reach.evaluated_users:
        yield from _results(comparison)
        yield from _examples(comparison, explain)
    yield _tag("h2", "What was read")
    yield _tag("p", f"From {info.source}. Columns: {describing.column_summary(dataset)}")
    ledger = describing.ledger_table(dataset)[["step", "rows", "users", "items"]].rename(columns=str.capitalize)
    yield _table(ledger.map(lambda cell: cell if isinstance(cell, str) else f"{cell:,.0f}", na_action="ignore"))
    yield _tag("small", *info.ledger.notes, info.credit)
    yield _tag("h2", "To make it again")
    yield _tag("pre", "\n".join([reproducing.add_command(dataset), *reproducing.run_commands(comparison.runs)]))
    yield _tag("small", f"Written on {date.today()} with {reproducing.versions()}.")


def html_report(comparison: Comparison, explain: Explain = Run.explain) -> str:
    title = escape(f"Tailscope report: {comparison.dataset.name}")
    return _PAGE.format(title=title, library=get_plotlyjs(), body="\n".join(_sections(comparison, explain)))


def latex_leaderboard(comparison: Comparison) -> str:
    """A table for booktabs."""
    table = _board(comparison)
    lines = [
        " & ".join("".join(_LATEX.get(character, character) for character in cell) for cell in row) + r" \\"
        for row in [list(table), *table.to_numpy()]
    ]
    columns = "l" + "r" * (table.shape[1] - 1)
    return "\n".join(
        [
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            lines[0],
            r"\midrule",
            *lines[1:],
            r"\bottomrule",
            r"\end{tabular}",
            "",
        ]
    )


def write_report(comparison: Comparison, path: str | Path) -> None:
    """A name that ends in .tex gets the leaderboard alone."""
    with replacing(Path(path)) as draft:
        draft.write_text((latex_leaderboard if draft.suffix == ".tex" else html_report)(comparison), encoding="utf-8")
