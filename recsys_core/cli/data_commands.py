"""Commands on datasets."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from recsys_core.cli.output import (
    AsJson,
    DatasetName,
    Yes,
    confirm,
    print_json,
    print_table,
    progress_bar,
    say,
    workspace,
)
from recsys_core.cli.recipe_options import given_options

if TYPE_CHECKING:
    from recsys_core.datasets.dataset import Dataset

app = typer.Typer()
_PANEL = "Datasets"


@app.command(rich_help_panel=_PANEL)
def add(
    name: Annotated[str, typer.Argument(help="What to call the dataset.")],
    file: Annotated[Path, typer.Argument(help="The log: text, Parquet, JSON Lines or Excel, perhaps zipped.")],
    items: Annotated[list[Path] | None, typer.Option(help="An item table. May be given more than once.")] = None,
    users: Annotated[list[Path] | None, typer.Option(help="A user table. May be given more than once.")] = None,
    test: Annotated[Path | None, typer.Option(help="A given test part. Validation is then cut from FILE.")] = None,
    validation: Annotated[Path | None, typer.Option(help="A given validation part, with --test.")] = None,
    like: Annotated[str | None, typer.Option(metavar="DATASET", help="Reuse that dataset's columns and rules.")] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Add an interaction log. Its layout and columns are guessed; the flags correct a guess or add a rule."""
    files: dict[str, Any] = {"items": items, "users": users, "test": test, "validation": validation}
    with progress_bar(name) as progress:
        dataset = workspace().add(name, file, like=like, progress=progress, **files, **given_options(options))
    _report(dataset, as_json)


@app.command(rich_help_panel=_PANEL)
def fetch(
    known: Annotated[str | None, typer.Argument(help="A name from the catalogue. Without one, lists it.")] = None,
    name: Annotated[str | None, typer.Option(help="What to call it here.")] = None,
    as_json: AsJson = False,
) -> None:
    """Download a public dataset from its publisher, and add it."""
    from recsys_core.datasets.catalogue import known_datasets

    entries = known_datasets().values()
    if known:
        with progress_bar(known) as progress:
            dataset = workspace().fetch(known, name, progress)
        _report(dataset, as_json)
    elif as_json:
        print_json({"catalogue": [entry.model_dump(exclude={"options"}) for entry in entries]})
    else:
        rows = [(entry.name, entry.credit, entry.terms, entry.users, entry.items, entry.rows) for entry in entries]
        print_table(["name", "credit", "terms", "users", "items", "rows"], rows, left=3)


@app.command(rich_help_panel=_PANEL)
def datasets(
    name: Annotated[str | None, typer.Argument(help="Show this one's columns, ledger and split.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the datasets, or describe one."""
    home = workspace()
    dataset = home.dataset(name or "demo")
    if name:
        _report(dataset, as_json)
        return
    fields = ["name", "split", "users", "items", "interactions"]
    rows = [
        {field: getattr(info, field) for field in fields} | {"runs": len(home.runs(info.name))}
        for info in home.dataset_infos()
    ]
    if as_json:
        print_json({"datasets": rows, "workspace": str(home.home)})
    else:
        print_table([*fields, "runs"], [list(row.values()) for row in rows], left=2)


@app.command(rich_help_panel=_PANEL)
def export(
    dataset: DatasetName, folder: Annotated[Path, typer.Argument(help="Where to write.")], as_json: AsJson = False
) -> None:
    """Write the exact split as train.csv, validation.csv and test.csv."""
    rows = workspace().export(dataset, folder)
    if as_json:
        print_json({"folder": str(folder), **rows})
    else:
        print_table(["file", "rows"], [(folder / f"{part}.csv", number) for part, number in rows.items()])


@app.command(rich_help_panel=_PANEL)
def remove_dataset(dataset: DatasetName, yes: Yes = False, as_json: AsJson = False) -> None:
    """Delete a dataset and all its runs."""
    from recsys_core.workspace.removal import dataset_loss

    home = workspace()
    confirm(f"{dataset_loss(home, dataset)} Go on?", yes)
    home.remove_dataset(dataset)
    if as_json:
        print_json({"removed": dataset})
    else:
        say(f"Deleted {dataset}.")


def _report(dataset: "Dataset", as_json: bool) -> None:
    from recsys_core.datasets.describing import column_summary, ledger_table, split_summary
    from recsys_core.evaluation.reach import Reach

    info, reach = dataset.info, Reach.of(dataset.test)
    if as_json:
        print_json(info.model_dump(mode="json") | {"test_users": reach.evaluated_users, "warnings": reach.warnings})
        return
    say(f"{info.name}: {info.users:,} users, {info.items:,} items, {info.interactions:,} interactions")
    for line in (info.credit, f"Read from {info.source}", f"Columns: {column_summary(dataset)}"):
        if line:
            say(line)
    say()
    print_table(["", "rows", "users", "items"], ledger_table(dataset).itertuples(index=False))
    say()
    for drop in info.ledger.drops:
        say(f"{drop.reason}, for example: {drop.examples[0]}")
    for line in (*info.ledger.notes, split_summary(dataset), reach.summary, *reach.warnings):
        say(line)
