"""Commands that take runs out of the workspace: for serving, and as a report."""

from pathlib import Path
from typing import Annotated

import typer

from recsys_core.cli.output import AsJson, DatasetName, RunName, print_json, progress_bar, say, workspace

app = typer.Typer()
_PANEL = "Results"


@app.command(rich_help_panel=_PANEL)
def publish(
    run: RunName,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Ends in .csv, .parquet or .sqlite.")],
    k: Annotated[int, typer.Option("-k", "--k", help="List length, up to 100.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Refit on the whole log, and write every user's list, every item's neighbours, and lists for new users."""
    with progress_bar("Publishing") as progress:
        files = list(map(str, workspace().run(run).publish(out, k, progress)))
    print_json({"files": files}) if as_json else say(f"Wrote {', '.join(files)}.")


@app.command(rich_help_panel=_PANEL)
def report(
    dataset: DatasetName,
    out: Annotated[Path, typer.Option(metavar="FILE", help="An HTML file, or a .tex file for the leaderboard alone.")],
    runs: Annotated[
        list[str] | None, typer.Option("--run", help="Only this run, with the baselines. May be repeated.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write one file that opens offline, with the findings, the charts and the commands that made them."""
    from recsys_core.charts.report import write_report

    home = workspace()
    comparison = home.compare(dataset, [home.run(run) for run in runs or ()])
    write_report(comparison, out)
    print_json({"out": str(out), "runs": [run.id for run in comparison.runs]}) if as_json else say(f"Wrote {out}.")
