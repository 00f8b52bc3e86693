"""The `study` command."""

import json
from typing import Annotated

import typer

from recsys_core.cli.output import AsJson, Cluster, DatasetName, print_json, print_table, progress_bar, say, workspace

app = typer.Typer()


@app.command(rich_help_panel="Runs")
def study(
    dataset: DatasetName,
    name: Annotated[str, typer.Argument(metavar="STUDY", help="A ready-made study's name, or a TOML file.")],
    cluster: Cluster = None,
    as_json: AsJson = False,
) -> None:
    """Train a study's missing runs, and show what it measured. Accuracy is NDCG@20."""
    from recsys_core.workspace import studies
    from recsys_core.workspace.comparison import Comparison
    from recsys_core.workspace.findings import gain_summary
    from recsys_core.workspace.gains import gains
    from recsys_core.workspace.study_results import study_table

    home, chosen = workspace(), studies.find_study(name)
    data = home.dataset(dataset)
    with progress_bar(chosen.title) as progress:
        done = studies.run_study(home, data, chosen, progress, cluster)
        table = study_table(chosen, done)
    if as_json:
        print_json(
            {
                "runs": list(dict.fromkeys(run.id for _, run in done)),
                "results": json.loads(table.to_json(orient="records")),
            }
        )
        return
    rows = [
        (
            row.series,
            row.level,
            f"{row.value:.4f}",
            f"{row.low:.4f} to {row.high:.4f}",
            f"{row.least:.4f} to {row.most:.4f}" * (row.seeds > 1),
        )
        for row in table.itertuples()
    ]
    print_table(
        [chosen.title, chosen.varied or "", "mean", "95% interval", "over seeds" * (len(chosen.seeds) > 1)],
        rows,
        left=2,
    )
    if chosen.controls and not chosen.varied:
        comparison = Comparison([run for _, run in done])
        say(gain_summary(gains(done, comparison.with_overall(comparison.by_popularity(), 1))))
    say(chosen.published)
