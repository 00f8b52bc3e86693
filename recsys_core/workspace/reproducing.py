"""The commands and versions that make a dataset and its runs again."""

import platform
import shlex
from importlib.metadata import version

from recsys_core.datasets.dataset import Dataset
from recsys_core.registry import MODELS
from recsys_core.workspace.dataset_store import DEMO
from recsys_core.workspace.run import Run, runs_in
from recsys_core.workspace.run_files import RunInfo

_LIBRARIES = ("tailscope", "numpy", "scipy", "numba", "torch", "scikit-learn", "duckdb")


def versions() -> str:
    return ", ".join([f"Python {platform.python_version()}", *(f"{name} {version(name)}" for name in _LIBRARIES)])


def _options(flag: str, value: object) -> list[str]:
    if isinstance(value, bool):
        return [f"--{flag}" if value else f"--no-{flag}"]
    if isinstance(value, dict):
        return [f"--{flag}={key}={inner}" for key, inner in value.items()]
    return [f"--{flag}={one}" for one in (value if isinstance(value, list) else [value])]


def add_command(dataset: Dataset) -> str:
    if dataset.name == DEMO:
        return "# The demo is in every workspace."
    words = ["tailscope", "add", dataset.name, dataset.info.source.rpartition(" (")[0]]
    for name, value in dataset.info.recipe.model_dump(exclude_defaults=True).items():
        words += _options(name.replace("_", "-"), value)
    return (
        f"{shlex.join(words)}\n# With the same --items, --users, --test and --validation files, if there "
        "were any, its digest "
        f"is {dataset.info.digest}."
    )


def run_commands(runs: list[Run]) -> list[str]:
    """With the runs that they were made from, oldest first."""
    known = {run.id: run for run in runs_in(runs[0].folder.parent.parent)[0]}
    wanted = {run.id for run in runs}
    for run in reversed(known.values()):
        wanted |= {run.info.parent} if run.id in wanted and run.info.parent else set()
    gone = [
        f"# The run {id} was removed, so what follows from it cannot be made again."
        for id in sorted(wanted - known.keys())
    ]
    return gone + [_run_command(run.info) for run in known.values() if run.id in wanted]


def _run_command(info: RunInfo) -> str:
    if info.origin != "built-in":
        return f"# {info.id} holds lists that were made outside Tailscope's own models."
    if info.diversity:
        rules = [f"--{name}={value}" for name, value in info.diversity.items() if value is not None]
        return shlex.join(["tailscope", "diversify", info.parent, *rules])
    if info.parent:
        chosen = {"penalty": info.penalty} | {
            name: info.settings[name] for name in ("penalty", "blend") if name in info.settings
        }
        return shlex.join(
            ["tailscope", "rerank", info.parent, *(f"--{name}={value}" for name, value in chosen.items())]
        )
    words = [
        "tailscope",
        "train",
        info.dataset,
        info.model,
        *(f"--set={name}={'auto' if value is None else value}" for name, value in info.changed.items()),
    ]
    words += [f"--seed={info.seed}"] * bool(info.seed)
    if tuning := info.tuning:
        words += [
            f"--tune={tuning.trials}",
            f"--tune-for={tuning.target}",
            *[f"--tune-minutes={tuning.minutes}"] * bool(tuning.minutes),
        ]
    older = f", by version {info.version} of the model; today's gives other lists" * (
        info.version != MODELS[info.model].version
    )
    return f"{shlex.join(words)}  # {info.id}{older}"
