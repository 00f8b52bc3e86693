"""Settings for both sides, chosen on validation by one rule, and kept in chosen.json."""

import json
import tomllib
from pathlib import Path
from typing import Any

from filelock import FileLock

from benchmarks.peers.turns import OURS, take_turn
from recsys_core.datasets.dataset import Dataset

_FILE = Path(__file__).with_name("chosen.json")
_GRIDS = tomllib.loads(Path(__file__).with_name("grids.toml").read_text())
_MARGIN = 0.005
"""We aim a little above the peer, since validation and test differ by chance."""


def chosen() -> dict[str, dict[str, Any]]:
    """By "dataset model peer": the `settings` and their `validation` figure, for the `peer` and for `ours`."""
    return json.loads(_FILE.read_text())


def choose(dataset: Dataset, model: str, peers: list[str], side: str) -> None:
    def entries(library: str) -> dict[str, Any]:
        return _GRIDS[model][library] | _GRIDS[model][library].get(dataset.name, {})

    def search(library: str, goals: list[float | None]) -> list[dict[str, Any]]:
        grid = {name: values for name, values in entries(library).items() if isinstance(values, list)}
        return take_turn(dataset, library, model, grid=grid, goals=goals)[0]

    rows = [f"{dataset.name} {model} {peer}" for peer in peers]
    if side == "peer":
        found = [search(peer, [None])[0] for peer in peers]
    else:
        goals = [chosen()[row]["peer"]["validation"] for row in rows]
        found = search(
            OURS, [goal + (entries(OURS).get("margin", _MARGIN) * goal if goal > 0 else 0) for goal in goals]
        )
    with FileLock(_FILE.with_suffix(".lock")):
        table = chosen()
        table |= {row: table.get(row, {}) | {side: one} for row, one in zip(rows, found, strict=True)}
        lines = (f"{json.dumps(row)}: {json.dumps(table[row])}" for row in sorted(table))
        _FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
