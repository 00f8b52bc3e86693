"""Known public datasets, fetched from their publishers on request. This is the only code that uses the network."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from recsys_core.datasets.ledger import Ledger
from recsys_core.errors import TailscopeError
from recsys_core.progress import Progress, Update, silent
from recsys_core.resources import app_folder
from recsys_core.text import listed


class KnownDataset(BaseModel):
    name: str
    title: str
    about: str
    credit: str
    terms: str
    page: str
    files: dict[str, str]
    """Addresses by role: `log`, and perhaps `items` and `test`."""
    users: int
    items: int
    rows: int
    options: dict[str, Any] = {}

    def download(self, folder: Path, progress: Progress = silent) -> dict[str, Path]:
        """A file that is already in `folder` is used as it is, so it can be put there by hand."""
        import pooch

        pooch.get_logger().setLevel("ERROR")
        paths = {}
        for role, address in self.files.items():
            name = address.rsplit("/", 1)[-1]
            progress(Update(f"Downloading {name}"))
            try:
                paths[role] = Path(
                    pooch.retrieve(address, None, name, folder, downloader=pooch.HTTPDownloader(timeout=20))
                )
            except OSError:
                raise TailscopeError(
                    f"Cannot download {self.title}. Get {listed(self.files.values())} on a machine that is online, "
                    f"put {'them' if len(self.files) > 1 else 'it'} in {folder} and try again."
                ) from None
        return paths

    def check(self, ledger: Ledger) -> None:
        found, published = (ledger.users, ledger.items, ledger.rows), (self.users, self.items, self.rows)
        if found != published:
            counts = ["{:,} users, {:,} items and {:,} rows".format(*numbers) for numbers in (found, published)]
            raise TailscopeError(f"The download has {counts[0]}, but {self.title} was published with {counts[1]}.")


@cache
def known_datasets() -> dict[str, KnownDataset]:
    entries = tomllib.loads((app_folder() / "data" / "catalogue.toml").read_text(encoding="utf-8"))
    return {name: KnownDataset(name=name, **entry) for name, entry in entries.items()}


def known_dataset(name: str) -> KnownDataset:
    if name not in known_datasets():
        raise TailscopeError(f"The catalogue has no dataset {name!r}. Choose {listed(known_datasets(), 'or')}.")
    return known_datasets()[name]
