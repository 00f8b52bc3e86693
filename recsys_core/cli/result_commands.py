"""Commands that show a run's results."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from recsys_core.cli.output import (
    AsJson,
    RunName,
    print_json,
    print_table,
    say,
    workspace,
)
from recsys_core.text import percent

app = typer.Typer()
_PANEL = "Results"
ListLength = Annotated[int, typer.Option("-k", "--k", help="List length, up to 100.")]
_SHOWN_CONTRIBUTIONS = 10


@app.command(rich_help_panel=_PANEL)
def evaluate(run: RunName, k: ListLength = 20, as_json: AsJson = False) -> None:
    """Show a run's results, overall and for each popularity bucket."""
    result = workspace().run(run).evaluate(k)
    if as_json:
        print_json(result)
    else:
        _print_results(result)


def _figure(value: float | None, low: float | None = None, high: float | None = None) -> tuple[str, str]:
    return (
        "no data" if value is None else f"{value:.4f}",
        "" if low is None or high is None else f"{low:.4f} to {high:.4f}",
    )


def _print_results(result: dict[str, Any]) -> None:
    from recsys_core.evaluation.exposure import EXPOSURE_NAMES
    from recsys_core.evaluation.metrics import METRIC_NAMES

    k, cold = result["k"], result["cold_users"]
    say(
        "\n".join(
            [
                f"{result['label']} on {result['dataset']}: {result['users']:,} test users, K = {k}",
                *result["warnings"],
                "",
            ]
        )
    )
    names = METRIC_NAMES | EXPOSURE_NAMES
    rows = [(names[name], *_figure(result[name], *ends)) for name, ends in result["intervals"].items()]
    print_table(["", "value", "95% interval"], rows)
    say()
    for baseline in result["baselines"]:
        gain = "" if baseline["gain"] is None else f"{baseline['gain']:+.0%}, "
        say(f"Against {baseline['label']} (NDCG {_figure(baseline['ndcg'])[0]}): {gain}{baseline['verdict']}")
    if result["rmse"] is not None:
        say(f"RMSE of its predicted ratings: {result['rmse']:.4f}")
    for note in result["notes"]:
        say(note)
    if cold["users"]:
        say(f"Test users without a history, served by popularity: {cold['users']:,}, with NDCG {cold['ndcg']:.4f}")
    if result["users_with_fallback"]:
        say(f"Lists topped up with popular items: {percent(result['users_with_fallback'] / result['users'])}")
    say("\nBy an item's number of users (protocol 1: whole catalogue ranked, targets restricted to the bucket)")
    print_table(
        ["users", "items", "test items", "hits", f"Recall@{k}", "95% interval", f"NDCG@{k}"],
        [
            (
                row["bucket"],
                row["items"],
                row["targets"],
                row["hits"],
                *_figure(row["recall"], row["recall_low"], row["recall_high"]),
                _figure(row["ndcg"])[0],
            )
            for row in result["buckets"]
        ],
    )


@app.command(rich_help_panel=_PANEL)
def recommend(
    run: RunName,
    k: ListLength = 20,
    user: Annotated[str | None, typer.Option(metavar="ID", help="Only this user.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write here instead of standard output.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print the evaluated lists as CSV of user,item,rank,score."""
    from recsys_core.workspace.exporting import write_csv

    lists = workspace().run(run).recommend(k, user)
    if fallbacks := int(lists["fallback"].sum()):
        say(f"Places filled with popular items, where the model had no evidence: {fallbacks:,}", error=True)
    table = lists.drop(columns="fallback")
    if out:
        write_csv(table, out)
    if as_json:
        print_json(
            {"rows": len(lists), **({"out": str(out)} if out else {"recommendations": lists.to_dict("records")})}
        )
    elif out:
        say(f"Wrote {len(lists):,} rows to {out}.", error=True)
    else:
        table.to_csv(sys.stdout, index=False, lineterminator="\n")


@app.command(rich_help_panel=_PANEL)
def search(
    run: RunName,
    query: Annotated[str, typer.Argument(help="Words and labels.")],
    k: ListLength = 20,
    as_json: AsJson = False,
) -> None:
    """Find the items that match typed words, with a tfidf run."""
    found = workspace().run(run).search(query, k)[["item", "title", "score"]]
    if as_json:
        print_json({"items": found.to_dict("records")})
    else:
        print_table(
            list(found), found.assign(score=found["score"].map("{:.4f}".format)).itertuples(index=False), left=2
        )


@app.command(rich_help_panel=_PANEL)
def why_not(
    run: RunName,
    user: Annotated[str, typer.Argument(help="A user's id.")],
    item: Annotated[str, typer.Argument(help="An item's id.")],
    k: ListLength = 20,
    as_json: AsJson = False,
) -> None:
    """Show where an item ranks for a user, and what counts against it."""
    answer = workspace().run(run).why_not(user, item, k)
    print_json(answer.model_dump()) if as_json else say(answer.sentence)


@app.command(rich_help_panel=_PANEL)
def what_if(
    run: RunName,
    user: Annotated[
        str | None, typer.Option(metavar="ID", help="Whose history to change. Default: a new user's.")
    ] = None,
    remove: Annotated[list[str] | None, typer.Option(metavar="ITEM", help="Take this out of the history.")] = None,
    add: Annotated[list[str] | None, typer.Option(metavar="ITEM", help="Put this into the history.")] = None,
    k: ListLength = 20,
    as_json: AsJson = False,
) -> None:
    """Show a list under a changed history."""
    from recsys_core.workspace.views import movements

    found = workspace().run(run)
    rows = found.what_if(user, remove or (), add or (), k)
    if as_json:
        print_json({"items": json.loads(rows.to_json(orient="records")), "approximation": found.model().approximation})
        return
    shown = rows.assign(change=movements(rows, k), rank=rows["rank"].astype("str").fillna(""))[
        ["item", "title", "change", "rank"]
    ]
    print_table(list(shown), shown.itertuples(index=False), left=3)
    say(found.model().approximation)


@app.command(rich_help_panel=_PANEL)
def explain(
    run: RunName,
    user: Annotated[str, typer.Argument(help="A user's id.")],
    item: Annotated[str, typer.Argument(help="An item's id.")],
    as_json: AsJson = False,
) -> None:
    """Show which of a user's items stand behind an item's score."""
    explanation = workspace().run(run).explain(user, item)
    if as_json:
        print_json(explanation.model_dump())
        return
    say(explanation.sentence)
    top, rest = explanation.contributions[:_SHOWN_CONTRIBUTIONS], explanation.contributions[_SHOWN_CONTRIBUTIONS:]
    rows = [(part.item, part.title, part.value) for part in top]
    if explanation.kind == "exact" and top:
        rows += [("", f"{len(rest):,} other items", sum(part.value for part in rest))] * bool(rest)
        rows += [("", explanation.remainder_means, explanation.remainder)] * bool(explanation.remainder_means)
        rows += [("", "score", explanation.score)]
    if rows:
        say()
        header = [
            "item",
            "title",
            explanation.measure,
        ]
        print_table(header, [(id, title, f"{value:.4f}") for id, title, value in rows], left=2)
