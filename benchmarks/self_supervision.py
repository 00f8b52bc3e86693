"""The ready-made studies of recipes, as changes from the backbone, and the survey's claims.

    python -m benchmarks.self_supervision FOLDER DATASET [STUDY ...]

The tail is ranked alone (protocol 3), since full lists hold too few tail hits to compare. A star passes a paired test.
"""

import sys
from pathlib import Path

from benchmarks.datasets import add_dataset
from recsys_core.evaluation.buckets import TAIL_EDGE, Buckets
from recsys_core.evaluation.tables import BETTER, WORSE
from recsys_core.workspace import studies
from recsys_core.workspace.comparison import OVERALL, Comparison
from recsys_core.workspace.gains import gains
from recsys_core.workspace.survey import check_survey
from recsys_core.workspace.workspace import Workspace


def main(folder: Path, dataset_name: str, names: list[str]) -> None:
    workspace, buckets = Workspace(), Buckets.at([TAIL_EDGE])
    dataset = add_dataset(workspace, folder, dataset_name)
    for name, study in studies.ready_made().items():
        if not study.controls or (names and name not in names):
            continue
        done = studies.run_study(workspace, dataset, study)
        comparison = Comparison(list({run.id: run for _, run in done}.values()))
        overall, tail = (
            gains(done, comparison.overall),
            gains(done, comparison.by_popularity(buckets, 3).only(buckets.labels[1])),
        )
        print(
            f"\n{name}: backbone {sorted(set(overall['reference'].round(4)))}, tail "
            f"{sorted(set(tail['reference'].round(4)))}"
        )
        print(f"| Series | {OVERALL} | Tail |\n|---|---|---|")
        for pair in zip(overall.itertuples(), tail.itertuples(), strict=True):
            level = f", {study.varied} {pair[0].level}" * bool(study.varied)
            changes = " | ".join(f"{row.gain:+.1%}{'*' * (row.verdict in (BETTER, WORSE))}" for row in pair)
            print(f"| {pair[0].run}{level} | {changes} |", flush=True)
    for row in check_survey(dataset, workspace.runs(dataset)):
        print(" | ".join(row))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
