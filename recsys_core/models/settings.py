"""A setting is declared once. The form, `--set`, the stored run and the model reference all derive from it."""

import types
import typing
from copy import copy
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model, field_validator

from recsys_core.errors import TailscopeError, plain_error

AUTO = "auto"


def setting(
    default: Any,
    description: str,
    limits: tuple[float, float] | None = None,
    search: tuple[float, float] | None = None,
) -> Any:
    """A default of None is shown as "auto": it follows from a rule about the data, or is chosen on validation."""
    low, high = limits or (None, None)
    return Field(default, description=description, ge=low, le=high, json_schema_extra={"search": list(search or ())})


@dataclass(frozen=True)
class SettingInfo:
    name: str
    kind: type
    default: Any
    description: str
    choices: tuple[str, ...]
    limits: tuple[float, ...]
    search: tuple[float, ...]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    refit: bool = setting(True, "Fit on training plus validation before the test. Off, the model sees training alone.")

    @field_validator("*", mode="before")
    @classmethod
    def _read_auto(cls, value: Any) -> Any:
        return None if isinstance(value, str) and value == AUTO else value

    @classmethod
    def parse(cls, values: dict[str, Any]) -> Self:
        values = {name.replace("-", "_"): value for name, value in values.items()}
        if unknown := values.keys() - cls.model_fields.keys():
            known = ", ".join(info.name for info in cls.describe())
            raise TailscopeError(f"There is no setting called {min(unknown)!r}. This model has: {known}.")
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise plain_error(error, "setting") from None

    @classmethod
    def describe(cls) -> list[SettingInfo]:
        infos = []
        for name, field in cls.model_fields.items():
            kind: Any = field.annotation
            if typing.get_origin(kind) in (types.UnionType, typing.Union):
                kind = typing.get_args(kind)[0]
            choices = typing.get_args(kind) if typing.get_origin(kind) is Literal else ()
            limits = tuple(
                getattr(rule, side) for side in ("ge", "le") for rule in field.metadata if hasattr(rule, side)
            )
            extra: Any = field.json_schema_extra or {}
            about = (field.default, field.description or "", choices, limits, tuple(extra.get("search", ())))
            infos.append(SettingInfo(name, str if choices else kind, *about))
        return sorted(infos, key=lambda info: info.name == "refit")

    @classmethod
    def offer(cls, info: SettingInfo, values: dict[str, Any]) -> SettingInfo | None:
        """The setting with those choices that suit the `values` of the settings before it; None if it has no effect."""
        return info

    def changed(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)

    def held(self) -> dict[str, Any]:
        """What a search leaves alone: the changed settings, and any that it could search but was given."""
        searchable = {info.name for info in self.describe() if info.search}
        return self.model_dump(include=self.changed().keys() | (self.model_fields_set & searchable))


SettingsClass = TypeVar("SettingsClass", bound=Settings)


def with_defaults(settings: type[SettingsClass], **defaults: Any) -> type[SettingsClass]:
    fields: dict[str, Any] = {}
    for name, default in defaults.items():
        field = copy(settings.model_fields[name])
        field.default = default
        fields[name] = (field.annotation, field)
    return create_model(settings.__name__, __base__=settings, **fields)


# Settings that several models share, so that one word means one thing.
def width_setting(default: int = 64) -> Any:
    return setting(default, "Length of each user's and item's vector.", (1, 1024), (16, 256))


def use_values_setting() -> Any:
    return setting(None, "Weigh pairs by their rating, amount or event weight. Auto: only if event weights were set.")


def steps_setting() -> Any:
    return setting(None, "Optimiser steps. Auto: stop on validation.", (1, 1_000_000))


def balance_setting(default: float = 1.0) -> Any:
    return setting(default, "At 1 every user is drawn equally often, and at 0 every pair.", (0, 1))
