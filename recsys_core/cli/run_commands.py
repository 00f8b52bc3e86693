"""Commands on models and runs."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from recsys_core.cli.output import (
    AsJson,
    DatasetName,
    RunName,
    Yes,
    confirm,
    key_values,
    print_json,
    print_table,
    progress_bar,
    say,
    workspace,
)
from recsys_core.text import duration, percent

app = typer.Typer()
_PANEL = "Runs"
ListLength = Annotated[int, typer.Option("-k", "--k", help="List length, up to 100.")]
_SHOWN_CONTRIBUTIONS = 10


@app.command(rich_help_panel=_PANEL)
def models(
    name: Annotated[str | None, typer.Argument(help="Show this one's settings.")] = None, as_json: AsJson = False
) -> None:
    """List the models, or one model's settings."""
    from recsys_core.registry import MODELS, model_class

    if name is None:
        rows = [{"name": key, "family": model.card.family, "idea": model.card.idea} for key, model in MODELS.items()]
    else:
        rows = [
            {
                "name": info.name,
                "default": "auto" if info.default is None else info.default,
                "meaning": info.description,
            }
            for info in model_class(name).settings_class.describe()
        ]
    if as_json:
        print_json({"settings" if name else "models": rows})
    else:
        print_table(list(rows[0]), [[str(cell) for cell in row.values()] for row in rows], left=3)


@app.command(rich_help_panel=_PANEL)
def train(
    dataset: DatasetName,
    model: Annotated[str, typer.Argument(help="A name from `tailscope models`.")],
    settings: Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting.")] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same lists.")] = 0,
    tune: Annotated[int | None, typer.Option(metavar="TRIALS", help="Search the other settings on validation.")] = None,
    tune_for: Annotated[str, typer.Option(help="What the search aims for: overall or tail accuracy.")] = "overall",
    tune_minutes: Annotated[float | None, typer.Option(help="End the search early after this long.")] = None,
    as_json: AsJson = False,
) -> None:
    """Fit a model, rank for every user and store the run. The baselines are trained too, once."""
    from recsys_core.registry import model_class
    from recsys_core.workspace.findings import tuning_finding
    from recsys_core.workspace.run_files import Tuning

    tuning = None if tune is None else Tuning.parse(trials=tune, target=tune_for, minutes=tune_minutes)
    home, chosen = workspace(), model_class(model)
    values = chosen.settings_class.parse(key_values(settings or [], "--set")).changed()
    with progress_bar(chosen.name) as progress:
        run = home.train(dataset, chosen(**values), seed, progress, tuning)
        home.baselines(dataset, run.refit)
    if as_json:
        print_json(
            {
                "run": run.id,
                **run.info.model_dump(mode="json", include={"label", "seconds", "settings", "seed", "trials"}),
            }
        )
    else:
        if tuning:
            say(tuning_finding(run.info))
        say(f"{run.label} took {duration(run.info.seconds or 0)}. See its results: tailscope evaluate {run.id}")


@app.command("import", rich_help_panel=_PANEL)
def import_lists(
    dataset: DatasetName,
    file: Annotated[Path, typer.Argument(help="A table of user,item,rank or user,item,score.")],
    name: Annotated[str, typer.Option(help="What to call the run.")],
    item_vectors: Annotated[Path | None, typer.Option(help="A table of item ids and their vectors.")] = None,
    user_vectors: Annotated[Path | None, typer.Option(help="A table of user ids and their vectors.")] = None,
    user: Annotated[str | None, typer.Option(help="Column of user ids, if the guess is wrong.")] = None,
    item: Annotated[str | None, typer.Option(help="Column of item ids.")] = None,
    rank: Annotated[str | None, typer.Option(help="Column of ranks, lowest first.")] = None,
    score: Annotated[str | None, typer.Option(help="Column of scores, highest first.")] = None,
    as_json: AsJson = False,
) -> None:
    """Make a run from another system's lists."""
    home = workspace()
    named = {"user": user, "item": item, "rank": rank, "score": score}
    columns = {role: column for role, column in named.items() if column}
    run = home.import_run(dataset, file, name, item_vectors, user_vectors, columns)
    home.baselines(dataset)
    if as_json:
        print_json({"run": run.id, **run.info.model_dump(include={"label", "length", "notes"})})
    else:
        say("\n".join([*run.info.notes, f"Imported {run.label}. See its results: tailscope evaluate {run.id}"]))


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


@app.command(rich_help_panel=_PANEL)
def runs(
    dataset: Annotated[str | None, typer.Argument(help="Only this dataset's.")] = None, as_json: AsJson = False
) -> None:
    """List the stored runs."""
    infos = [run.info for run in workspace().runs(dataset)]
    if as_json:
        print_json(
            {
                "runs": [
                    {"run": info.id, **info.model_dump(mode="json", exclude={"id", "curve", "colour"})}
                    for info in infos
                ]
            }
        )
    elif infos:
        rows = [
            (info.id, info.dataset, info.label, "" if info.seconds is None else duration(info.seconds))
            for info in infos
        ]
        print_table(["run", "dataset", "label", "took"], rows, left=3)
    else:
        say("No runs yet. Try: tailscope train demo ease")


@app.command(rich_help_panel=_PANEL)
def save_run(
    run: RunName, file: Annotated[Path, typer.Argument(help="The zip to write.")], as_json: AsJson = False
) -> None:
    """Save a run as one file, to keep or to pass on."""
    from recsys_core.workspace.exporting import pack_run
    from recsys_core.workspace.storage import replacing

    found = workspace().run(run)
    with replacing(file) as draft:
        pack_run(found, draft)
    _done(found.id, f"Saved {found.label} to {file}.", as_json)


@app.command(rich_help_panel=_PANEL)
def load_run(file: Annotated[Path, typer.Argument(help="A saved run.")], as_json: AsJson = False) -> None:
    """Load a saved run into the dataset with the same content."""
    run = workspace().load_run(file)
    _done(run.id, f"Loaded {run.label} into {run.info.dataset} as {run.id}.", as_json)


@app.command(rich_help_panel=_PANEL)
def remove_run(run: RunName, yes: Yes = False, as_json: AsJson = False) -> None:
    """Delete a run, with its stored maps."""
    home = workspace()
    id = home.run_folder(run).name
    confirm(f"Delete the run {run}?", yes)
    home.remove_run(id)
    _done(id, f"Deleted {run}.", as_json)


def _done(run: str, message: str, as_json: bool) -> None:
    if as_json:
        print_json({"run": run})
    else:
        say(message)
