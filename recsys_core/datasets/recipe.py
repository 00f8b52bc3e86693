"""Everything that a user can say about how files become a dataset.

Each option is declared here once: the flags of `tailscope add` and the keywords of `Workspace.add` derive from it.
`None` means "guess" for the file and its columns, and "off" for a rule.
"""

import re
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from recsys_core.errors import plain_error

NO_COLUMN = "none"
LOG_ROLES = ("user", "item", "time", "value", "event", "basket", "price")

Split = Literal["auto", "time", "user-time", "last", "random", "random-item"]
ValueKind = Literal["rating", "amount", "label"]
Role = Literal[
    "id", "title", "category", "tags", "text", "number", "price", "picture", "available", "segment", "ignore"
]


def _option(group: str, description: str, default: Any = None, **limits: Any) -> Any:
    return Field(default, description=description, json_schema_extra={"group": group}, **limits)


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    encoding: str | None = _option("File", "Text encoding of the log, such as cp1252.")
    table_encoding: str | None = _option("File", "Text encoding of the item and user tables.")
    separator: str | None = _option("File", "What separates fields: a character, ::, tab or space.", min_length=1)
    header: bool | None = _option("File", "Whether the log has a row of column names.")
    skip: int | None = _option("File", "Lines above the table.", ge=0)
    quotes: bool | None = _option("File", "Whether quotation marks wrap fields, or are plain text.")
    lists: bool | None = _option("File", "Whether each line is: user item item ...")
    ordered: bool = _option("File", "The file has no times, but its order is time order.", False)
    member: str | None = _option("File", "The file in a zip, or the sheet in a workbook, that holds the log.")
    date_order: Literal["day-first", "month-first"] | None = _option("File", "How to read 01/02/2024.")
    decimal: Literal["point", "comma"] | None = _option("File", "The decimal mark, which decides what 1,234 is.")
    names: dict[str, str] = _option("File", "FILE=a,b,c names the columns of a file without a header.", {})

    user: str | None = _option("Columns", "Column of user ids.")
    item: str | None = _option("Columns", "Column of item ids.")
    time: str | None = _option("Columns", "Column of times, or none.")
    value: str | None = _option("Columns", "Column of ratings, amounts or labels, or none.")
    value_kind: ValueKind | None = _option("Columns", "What the values are.")
    event: str | None = _option("Columns", "Column of event types, or none.")
    basket: str | None = _option("Columns", "Column of order or visit ids, or none.")
    price: str | None = _option("Columns", "Column of unit prices in the log, or none.")
    role: dict[str, Role] = _option(
        "Columns",
        "COLUMN=ROLE for an item or user attribute: id, title, category, tags, text, number, price, picture, "
        "available, segment or ignore.",
        {},
    )
    guests: bool = _option("Columns", "Where the user is missing, let the order or visit stand in.", False)

    min_rating: float | None = _option("Rules", "Keep only ratings of at least this.")
    event_weight: dict[str, float] = _option("Rules", "EVENT=WEIGHT. Others weigh 1; 0 drops the type.", {})
    purchase: str | None = _option("Rules", "The event type that is a purchase, or none.")
    start: str | None = _option("Rules", "Keep events from this date (2024-01-31) or period on.")
    end: str | None = _option("Rules", "Keep events up to and including this date or period.")
    exclude: list[str] = _option("Rules", "An item id to leave out.", [])
    exclude_pattern: str | None = _option("Rules", "Leave out items whose id or title matches this regular expression.")
    drop_bots: bool = _option("Rules", "Leave out users whose activity is a far outlier.", False)
    max_user_items: int | None = _option("Rules", "Leave out users with more distinct items than this.", ge=1)
    sample_users: float | None = _option("Rules", "Keep this share of users, drawn at random.", gt=0, le=1)
    k_core: int | None = _option("Rules", "Keep users and items with at least this many pairs. Cuts the tail.", ge=1)
    active_days: float | None = _option("Rules", "Recommend only items seen in the last days or periods.", gt=0)
    repeats: bool = _option("Rules", "Repeat mode: repeats are targets and known items stay in lists.", False)

    split: Split = _option("Split", "How to hold out validation and test data.", "auto")
    fractions: str = _option("Split", "Shares of training, validation and test.", "80/10/10")
    seed: int = _option("Split", "Seed of random splits, ties and samples.", 0, ge=0, lt=2**32)

    @field_validator("event_weight")
    @classmethod
    def _check_weights(cls, weights: dict[str, float]) -> dict[str, float]:
        if any(weight < 0 for weight in weights.values()):
            raise ValueError("a weight is 0 or more")
        return weights

    @field_validator("fractions", mode="before")
    @classmethod
    def _check_fractions(cls, given: Any) -> str:
        parts = re.split(r"\s*[/,: ]\s*", given.strip()) if isinstance(given, str) else [str(part) for part in given]
        numbers = [float(part) for part in parts if re.fullmatch(r"\d*\.?\d+", part)]
        if len(parts) != 3 or len(numbers) != 3 or min(numbers) == 0 or round(sum(numbers), 6) not in (1, 100):
            raise ValueError("give three positive shares that add up to 100, such as 80/10/10")
        return "/".join(f"{100 * number / sum(numbers):g}" for number in numbers)

    @property
    def shares(self) -> tuple[float, ...]:
        return tuple(float(part) / 100 for part in self.fractions.split("/"))

    def with_options(self, **options: Any) -> Self:
        try:
            return self.model_validate(self.model_dump() | options)
        except ValidationError as error:
            raise plain_error(error, "option") from None

    def reusable(self) -> Self:
        """For another file of the same kind, which may cover other dates and have been saved another way."""
        return self.with_options(
            **dict.fromkeys(("encoding", "table_encoding", "separator", "skip", "member", "start", "end"))
        )
