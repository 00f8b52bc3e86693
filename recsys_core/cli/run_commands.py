"""Commands that make, list and remove runs."""

from pathlib import Path
from typing import Annotated

import typer

from recsys_core.cli.output import (
    AsJson,
    Cluster,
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
from recsys_core.text import duration

app = typer.Typer()
_PANEL = "Runs"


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
    cluster: Cluster = None,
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
        run = home.train(dataset, chosen(**values), seed, progress, tuning, cluster)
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


@app.command(rich_help_panel=_PANEL)
def diversify(
    run: RunName,
    relevance: Annotated[float, typer.Option(help="MMR's weight on the score. 1 is off.")] = 1.0,
    cap: Annotated[int | None, typer.Option(help="The most items of one category.")] = None,
    duplicates: Annotated[float | None, typer.Option(help="The cosine from which an item is a near-duplicate.")] = None,
    k: Annotated[int, typer.Option("-k", "--k", help="How many places the rules govern.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Make a run with more varied lists from a stored one."""
    made = workspace().diversify(run, relevance=relevance, cap=cap, duplicates=duplicates, k=k)
    _done(made.id, f"Made {made.label}. See its results: tailscope evaluate {made.id}", as_json)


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
def rerank(
    run: RunName,
    penalty: Annotated[float, typer.Option(help="Taken off each score, times ln(1 + the item's users).")] = 0,
    blend: Annotated[float | None, typer.Option(help="For a protocf run: the prototypes' share of the score.")] = None,
    as_json: AsJson = False,
) -> None:
    """Make a run that favours the tail from a stored one, with no training."""
    with progress_bar("Ranking") as progress:
        made = workspace().rerank(run, penalty, blend, progress)
    _done(made.id, f"Made {made.label}. See its results: tailscope evaluate {made.id}", as_json)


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
        pack_run(found.folder, draft)
    _done(found.id, f"Saved {found.label} to {file}.", as_json)


@app.command(rich_help_panel=_PANEL)
def load_run(file: Annotated[Path, typer.Argument(help="A saved run.")], as_json: AsJson = False) -> None:
    """Load a saved run into the dataset with the same content."""
    run = workspace().load_run(file)
    _done(run.id, f"Loaded {run.label} into {run.info.dataset} as {run.id}.", as_json)


@app.command(rich_help_panel=_PANEL)
def remove_run(run: RunName, yes: Yes = False, as_json: AsJson = False) -> None:
    """Delete a run, with its stored maps."""
    from recsys_core.workspace.removal import run_loss

    home = workspace()
    id = home.run_folder(run).name
    confirm(f"{run_loss(home, id)} Go on?", yes)
    home.remove_run(id)
    _done(id, f"Deleted {run}.", as_json)


def _done(run: str, message: str, as_json: bool) -> None:
    if as_json:
        print_json({"run": run})
    else:
        say(message)
