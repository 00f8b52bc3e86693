"""The flags of `tailscope add`, made from the fields of `Recipe`."""

import inspect
import typing
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from recsys_core.cli.output import key_values

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo


def _fields() -> "dict[str, FieldInfo]":
    from recsys_core.datasets.recipe import Recipe

    return Recipe.model_fields


def declare_recipe_options(command: Callable[..., None], is_called: bool) -> None:
    """Show typer one flag for each field, in place of the command's `**options`.

    Other commands are spared that, since pydantic takes as long to load as all of `--help`.
    """
    own = [one for one in inspect.signature(command).parameters.values() if one.kind is one.POSITIONAL_OR_KEYWORD]
    flags = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_flag(field))
        for name, field in (_fields() if is_called else {}).items()
    ]
    command.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *flags)}


def _flag(field: "FieldInfo") -> Any:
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
        if typing.get_origin(_fields()[name].annotation) is dict:
            given[name] = key_values(given[name], f"--{name.replace('_', '-')}")
    return given
