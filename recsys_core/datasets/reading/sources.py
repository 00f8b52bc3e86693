"""Open everything that a user hands over, and tell the log from the tables beside it in an archive."""

import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import IO, Any, TypeAlias

import pandas as pd
from scipy import sparse

from recsys_core.datasets.reading import containers, names
from recsys_core.datasets.reading.containers import Member
from recsys_core.datasets.reading.tables import FrameTable, JoinedTable, ParquetTable, Table, reading
from recsys_core.datasets.reading.text_tables import open_text
from recsys_core.datasets.recipe import Recipe
from recsys_core.errors import TailscopeError
from recsys_core.text import listed

Source: TypeAlias = str | PathLike[str] | IO[bytes] | pd.DataFrame | sparse.sparray

# What publishers call their files, best first. Each pattern is matched against a whole lower-case file name.
_FILE_NAMES = {
    "log": [r".*\.inter", r"u\.data", r"user_artists\..*", r".*(rating|rates|interaction).*",
            r"(.*[._-])?train(ing)?(\..*)?",
            r".*(event|log|order|transaction|purchase|click).*"],
    "items": [r".*\.item", r"(.*[-_ ])?(movie|item|product|artist|book|article|genre|catalog(ue)?)s?(\..*)?"],
    "users": [r".*\.user", r"(.*[-_ ])?(user|customer|member)s?(\..*)?"],
    "test": [r"test|(.*[._-])?test\..*"],
    "validation": [r"(.*[._-])?(val|valid|validation)(\..*)?"],
}  # fmt: skip
_NOT_A_TABLE = re.compile(r"(readme|licen[cs]e).*|u\.genre|.*\.(md|pdf|html?|png|jpe?g|sh|pl|py|docx?)")


@dataclass
class Sources:
    log: Table
    items: list[Table] = field(default_factory=list)
    users: list[Table] = field(default_factory=list)
    validation: Table | None = None
    test: Table | None = None
    member_names: list[str] = field(default_factory=list)
    """The other choices for the log, where it came from an archive or a workbook."""

    notes: list[str] = field(default_factory=list)

    def check_columns_exist(self, wanted: Iterable[str]) -> None:
        columns = [column for table in (self.log, *self.items, *self.users) for column in table.columns]
        for name in wanted:
            if names.find(columns, name) is None:
                raise TailscopeError(f"No file has a column {name!r}. They have {listed(columns)}.")


def open_sources(
    log: Source,
    recipe: Recipe,
    scratch: Path,
    items: Sequence[Source] = (),
    users: Sequence[Source] = (),
    validation: Source | None = None,
    test: Source | None = None,
) -> Sources:
    """The tables read from files in `scratch`, so it must outlive them."""
    beside = _members(log, scratch) if _is_file(log) else []
    if beside:
        chosen = _choose_log(beside, recipe.member)
        sources = Sources(_open_member(chosen, recipe, scratch), member_names=[member.name for member in beside])
        beside = [member for member in beside if member is not chosen]
    else:
        sources = Sources(open_table(log, recipe, scratch))

    def tables(given: Sequence[Source], role: str, options: Recipe) -> list[Table]:
        found = _named(beside, role)
        beside[:] = [member for member in beside if member not in found]
        if given or (role in ("test", "validation") and "train" not in sources.log.name.lower()):
            found = []
        return [open_table(source, options, scratch, role) for source in given] + [
            _open_member(member, options, scratch) for member in found
        ]

    table_recipe = Recipe(encoding=recipe.table_encoding, lists=False, names=recipe.names, quotes=recipe.quotes)
    sources.items = tables(items, "items", table_recipe)
    sources.users = tables(users, "users", table_recipe)
    part_recipe = recipe.with_options(lists=sources.log.is_lists or None, skip=None)
    sources.test = next(iter(tables([] if test is None else [test], "test", part_recipe)), None)
    sources.validation = next(iter(tables([] if validation is None else [validation], "validation", part_recipe)), None)
    if recipe.member is None:
        _join_the_rest(sources, beside, recipe, scratch)
    if sources.validation and not sources.test:
        raise TailscopeError("A validation file needs a test file too.")
    return sources


def _join_the_rest(sources: Sources, rest: list[Member], recipe: Recipe, scratch: Path) -> None:
    """A log may be spread over sheets or files, such as one for each month. They show by having the same header."""
    same, unread = [], []
    for member in rest:
        table = None
        if sources.log.has_header and not sources.log.is_lists and "train" not in _base(member):
            with suppress(TailscopeError):
                table = _open_member(member, recipe, scratch)
        if table and table.columns == sources.log.columns:
            same.append(table)
        else:
            unread.append(member.name)
    if same:
        sources.log = JoinedTable([sources.log, *same])
    if unread:
        sources.notes.append(f"Not read: {listed(unread, most=5)}.")


def open_table(source: Source, recipe: Recipe, scratch: Path, role: str = "log") -> Table:
    if sparse.issparse(source):
        pairs = sparse.coo_array(source)
        source = pd.DataFrame({"user": pairs.row, "item": pairs.col, "amount": pairs.data.astype(float)})
    if isinstance(source, pd.DataFrame):
        return FrameTable(f"the {role} data frame", source)
    found = _members(source, scratch)
    return _open_member(next(iter(_named(found, role)), max(found, key=lambda member: member.size)), recipe, scratch)


def _is_file(source: Source) -> bool:
    return not isinstance(source, pd.DataFrame) and not sparse.issparse(source)


def _members(source: Any, scratch: Path) -> list[Member]:
    is_path = isinstance(source, str | PathLike)
    name = Path(source if is_path else getattr(source, "name", "the file")).name
    with reading(str(source) if is_path else name):
        path = Path(source).expanduser() if is_path else containers.scratch_file(scratch)
        if not is_path:
            source.seek(0)
            with path.open("wb") as copy:
                shutil.copyfileobj(source, copy)
        found = containers.members(path, name, scratch)
    tables = found if len(found) == 1 else [member for member in found if not _NOT_A_TABLE.fullmatch(_base(member))]
    if not tables:
        raise TailscopeError(f"{name} holds no table.")
    return tables


def _base(member: Member) -> str:
    return PurePosixPath(member.name).name.lower()


def _named(members: list[Member], role: str) -> list[Member]:
    for pattern in _FILE_NAMES.get(role, ()):
        if found := [member for member in members if re.fullmatch(pattern, _base(member))]:
            # `user_artists.dat` ends like an item table, but relates users to items.
            return [member for member in found if role == "log" or not _base(member).startswith("user_")]
    return []


def _choose_log(members: list[Member], wanted: str | None) -> Member:
    if wanted is None:
        held_out = _named(members, "test") + _named(members, "validation")
        members = [member for member in members if member not in held_out] or members
        return max(_named(members, "log") or members, key=lambda member: member.size)
    for member in members:
        if wanted == member.name or wanted.lower() == _base(member):
            return member
    raise TailscopeError(f"There is no {wanted!r} to read. Choose {listed((member.name for member in members), 'or')}.")


def _open_member(member: Member, recipe: Recipe, scratch: Path) -> Table:
    with reading(member.name):
        path = member.fetch()
        if member.is_sheet:
            options = recipe.with_options(encoding="utf-8", separator=",", quotes=True, lists=bool(recipe.lists))
            table = open_text(member.name, path, options, scratch)
            table.form = "a spreadsheet"
            return table
        if containers.magic(path) == b"PAR1":
            return ParquetTable(member.name, path)
        inner = containers.members(path, member.name, scratch)
        if len(inner) == 1 and inner[0].name == member.name and inner[0].fetch() == path:
            return open_text(member.name, path, recipe, scratch)
        if any(containers.magic(file.fetch()).startswith(b"PK\x03") for file in inner) or not inner:
            raise TailscopeError(f"{member.name} is an archive inside an archive. Unpack it first.")
        return _open_member(max(inner, key=lambda file: file.size), recipe, scratch)
