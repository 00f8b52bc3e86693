"""The command line. Commands import the core when they run, so that `--help` answers at once."""

import sys
from typing import Annotated

import typer

from recsys_core.cli import data_commands, practice_commands, result_commands, run_commands, study_command
from recsys_core.cli.output import say
from recsys_core.cli.recipe_options import declare_recipe_options
from recsys_core.errors import plain_message

app = typer.Typer(
    add_completion=False, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)
app.add_typer(data_commands.app)
app.add_typer(run_commands.app)
app.add_typer(study_command.app)
app.add_typer(result_commands.app)
app.add_typer(practice_commands.app)


@app.callback(invoke_without_command=True)
def dashboard(
    context: typer.Context,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Default: the first free one from 8501.")] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Do not open a browser.")] = False,
) -> None:
    """See what recommender models really do. Without a command, opens the dashboard."""
    if context.invoked_subcommand is None:
        from recsys_core.server import serve

        serve(port, open_browser=not no_browser)


def main() -> None:
    # Titles must reach a pipe or an old console whole, whatever the locale.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    declare_recipe_options(data_commands.add, "add" in sys.argv)
    try:
        app(prog_name="tailscope")
    except Exception as error:
        if not (message := plain_message(error)):
            raise
        say(f"Error: {message}", error=True)
        sys.exit(2)
