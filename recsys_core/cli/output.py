"""How commands speak: results on standard output, progress on standard error, and users' text as plain text."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from recsys_core.errors import TailscopeError
from recsys_core.progress import Progress, Update

if TYPE_CHECKING:
    from recsys_core.workspace.workspace import Workspace

Cluster = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Train on this Dask scheduler's workers.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]
DatasetName = Annotated[str, typer.Argument(metavar="DATASET", help="A dataset's name, such as demo.")]
RunName = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or DATASET/LABEL such as demo/ease.")]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def workspace() -> "Workspace":
    from recsys_core.workspace.workspace import Workspace

    return Workspace()


def say(text: str = "", error: bool = False) -> None:
    """Control characters are dropped, so that a title cannot steer the terminal."""
    print(_CONTROL.sub("", text), file=sys.stderr if error else sys.stdout)


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps(result, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> None:
    """The first `left` columns are aligned left, and the rest right."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = [Column(name, justify="left" if n < left else "right", overflow="fold") for n, name in enumerate(header)]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(_CONTROL.sub("", f"{cell:,}" if isinstance(cell, int) else str(cell))) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """A live bar on a terminal; in a log, one line for each stage."""
    if not sys.stderr.isatty():
        stages: set[str] = set()

        def log(update: Update) -> None:
            if (stage := update.message.split(":")[0]) not in stages:
                stages.add(stage)
                say(f"{title}: {stage}", error=True)

        yield log
        return
    from rich import progress
    from rich.console import Console

    text = progress.TextColumn("{task.description}", markup=False)
    columns = (progress.BarColumn(24), progress.TaskProgressColumn(), progress.TimeElapsedColumn(), text)
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None)

        def draw(update: Update) -> None:
            description = _CONTROL.sub("", f"{title}: {update.message}")
            bar.update(task, description=description, completed=update.share, total=None if update.share is None else 1)

        yield draw


def key_values(pairs: Iterable[str], flag: str) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise TailscopeError(f"{flag} takes KEY=VALUE, not {pair!r}.")
    return {key.strip(): value.strip() for key, value in (pair.split("=", 1) for pair in pairs)}


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise TailscopeError(f"{question} Add --yes to confirm.")
    typer.confirm(question, abort=True, err=True)
