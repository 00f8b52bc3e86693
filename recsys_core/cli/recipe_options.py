"""The flags of `tailscope add`, made from the fields of `Recipe`."""

import inspect
import typing
from collections.abc import Callable
from typing import Annotated, Any, Literal

import typer

from recsys_core.cli.output import key_values
from recsys_core.datasets.recipe import Recipe


def with_recipe_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer one flag for each field, in place of the command's `**options`."""
    own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "options"]
    flags = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_flag(name))
        for name in Recipe.model_fields
    ]
    command.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *flags)}
    return command


def _flag(name: str) -> Any:
    field = Recipe.model_fields[name]
    kind: Any = field.annotation
    if type(None) in typing.get_args(kind):
        kind = typing.get_args(kind)[0]
    extra: Any = field.json_schema_extra
    text = field.description or ""
    if typing.get_origin(kind) is Literal:
        text += f" One of: {', '.join(typing.get_args(kind))}."
    if field.default and isinstance(field.default, str):
        text += f" Default: {field.default}."
    option = typer.Option(help=text, rich_help_panel=extra["group"], show_default=False)
    accepted = list[str] if typing.get_origin(kind) in (list, dict) else kind if kind in (bool, int, float) else str
    return Annotated[accepted | None, option]


def given_options(options: dict[str, Any]) -> dict[str, Any]:
    """Only what the user typed, so that `--like` supplies the rest."""
    given = {name: value for name, value in options.items() if value is not None}
    for name in given:
        if typing.get_origin(Recipe.model_fields[name].annotation) is dict:
            given[name] = key_values(given[name], f"--{name.replace('_', '-')}")
    return given
