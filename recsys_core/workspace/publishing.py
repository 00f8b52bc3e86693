"""Lists and neighbours for serving, from a refit on the whole log, in the user's own ids."""

import sqlite3
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from recsys_core.datasets.dataset import Dataset
from recsys_core.embeddings.projections import vectors_from_rows
from recsys_core.errors import TailscopeError
from recsys_core.evaluation.metrics import check_k
from recsys_core.models.base import Model
from recsys_core.parallel import blocks
from recsys_core.progress import Progress, Update
from recsys_core.ranking.diversity import Diversity
from recsys_core.ranking.lists import LIST_LENGTH, Lists
from recsys_core.ranking.penalty import penalised
from recsys_core.ranking.scorers import FunctionScorer, block_height
from recsys_core.ranking.top_k import Ranker
from recsys_core.text import listed
from recsys_core.training.context import Context
from recsys_core.workspace.exporting import without_formulas
from recsys_core.workspace.fitting import model_like
from recsys_core.workspace.run import Run
from recsys_core.workspace.storage import replacing

FORMATS = {".csv": "CSV", ".parquet": "Parquet", ".sqlite": "SQLite", ".sqlite3": "SQLite", ".db": "SQLite"}
_COLUMNS = {
    "recommendations": {"user": "TEXT", "item": "TEXT", "rank": "INTEGER", "score": "REAL"},
    "neighbours": {"item": "TEXT", "neighbour": "TEXT", "rank": "INTEGER", "nearness": "REAL"},
    "fallback": {"segment": "TEXT", "item": "TEXT", "rank": "INTEGER", "score": "REAL"},
}
_ROWS_AT_ONCE = 20_000
Tables = dict[str, Iterator[pd.DataFrame]]


def check_publishable(run: Run, path: Path, k: int) -> None:
    check_k(k)
    if path.suffix.lower() not in FORMATS:
        raise TailscopeError(f"The file's name must end in {listed(FORMATS, 'or')}.")
    if not path.parent.is_dir():
        raise TailscopeError(f"There is no folder {path.parent}.")
    # The named file is the user's to replace. Other tables in it, and files beside it, are not.
    others = _paths(path)[1:] if FORMATS[path.suffix.lower()] != "SQLite" else [path]
    if foreign := [other for other in others if other.exists() and not _was_published(other)]:
        raise TailscopeError(f"{foreign[0]} holds something that Tailscope did not publish. Choose another name.")
    if run.info.origin != "built-in":
        raise TailscopeError(
            f"{run.label} holds no model to refit. `tailscope recommend --out` writes its stored lists."
        )


def _paths(path: Path) -> list[Path]:
    return [path, *(path.with_stem(f"{path.stem}-{name}") for name in list(_COLUMNS)[1:])]


def _was_published(path: Path) -> bool:
    try:
        if (form := FORMATS[path.suffix.lower()]) == "SQLite":
            with closing(sqlite3.connect(path)) as database:
                return {name for (name,) in database.execute("SELECT name FROM sqlite_master")} <= _COLUMNS.keys()
        columns = pq.read_schema(path).names if form == "Parquet" else list(pd.read_csv(path, nrows=0))
    except (OSError, ValueError, sqlite3.Error):
        return False
    return columns in map(list, _COLUMNS.values())


def _as_rows(name: str, owners: pd.Series, dataset: Dataset, lists: Lists, k: int) -> pd.DataFrame:
    row, column = np.nonzero(lists.items[:, :k] >= 0)
    values = (
        owners.array[row],
        dataset.items["id"].array[lists.items[row, column]],
        column + 1,
        lists.scores[row, column],
    )
    return pd.DataFrame(dict(zip(_COLUMNS[name], values, strict=True)))


def _recommendations(run: Run, model: Model, k: int, progress: Progress) -> Iterator[pd.DataFrame]:
    from recsys_core.workspace.diversifying import diversified

    dataset, rules = run.dataset, run.info.diversity
    ranker, scorer = Ranker.for_stage(dataset.whole), penalised(model, model.data.popularity, run.info.penalty)
    for users in blocks(len(dataset.users), _ROWS_AT_ONCE):
        progress(Update("Ranking for every user", 0.6 + 0.2 * users.start / len(dataset.users)))
        lists = ranker.lists(scorer, np.arange(users.start, users.stop), LIST_LENGTH if rules else k)
        lists = diversified(dataset, lists, Diversity(**rules)) if rules else lists
        yield _as_rows("recommendations", dataset.users["id"].iloc[users], dataset, lists, k)


def _neighbours(run: Run, model: Model, k: int, progress: Progress) -> Iterator[pd.DataFrame]:
    """As on the map. A model with no notion of near items goes by who had them."""
    dataset, vectors = run.dataset, model.arrays().get("item_vectors")
    if vectors is None:
        vectors = vectors_from_rows(model.data.by_item if (rows := model.item_rows()) is None else rows)
    points, is_distance = run.placed(vectors), model.geometry == "distance"
    squares, placed = (points**2).sum(axis=1), np.asarray(points.any(axis=1))

    def nearness(items: np.ndarray) -> np.ndarray:
        products = points[items] @ points.T
        values = -np.sqrt((squares[items, None] + squares - 2 * products).clip(0)) if is_distance else products
        return np.where(placed[items, None], values, -np.inf)

    ranker = Ranker(sparse.eye_array(len(points), format="csr"), np.where(dataset.whole.candidates & placed, 0, -1))
    for items in blocks(len(points), _ROWS_AT_ONCE):
        progress(Update("Finding every item's neighbours", 0.8 + 0.2 * items.start / len(points)))
        lists = ranker.lists(FunctionScorer(nearness, block_height(len(points))), np.arange(items.start, items.stop), k)
        yield _as_rows("neighbours", dataset.items["id"].iloc[items], dataset, lists, k)


def _fallback(dataset: Dataset, k: int) -> Iterator[pd.DataFrame]:
    """For users who are not in the log. The empty segment is for everybody."""
    stage, names = dataset.whole, dataset.segment_codes[1]
    fallback = Ranker.for_stage(stage).fallback
    assert fallback
    for code, name in enumerate(["", *names], -1):
        best = fallback.order(code)[stage.candidates[fallback.order(code)]][None, :k]
        yield _as_rows("fallback", pd.Series([name]), dataset, Lists(best, fallback.scores(code)[best], np.zeros(1)), k)


def publish(run: Run, path: Path, k: int, progress: Progress, for_spreadsheets: bool = False) -> list[Path]:
    """The files that were written. None takes the place of an older one until all are whole."""
    check_publishable(run, path, k)
    context = Context(
        run.info.seed, lambda update: progress(Update(f"Refitting: {update.message}", 0.6 * (update.share or 0)))
    )
    model = model_like(run.info).fit(run.dataset.whole.history, context)
    tables: Tables = {
        "recommendations": _recommendations(run, model, k, progress),
        "neighbours": _neighbours(run, model, k, progress),
        "fallback": _fallback(run.dataset, k),
    }
    if (form := FORMATS[path.suffix.lower()]) == "SQLite":
        with replacing(path) as draft:
            _write_sqlite(draft, tables)
        return [path]
    paths = _paths(path)
    with ExitStack() as files:
        for target, chunks in zip(paths, tables.values(), strict=True):
            chunks = map(without_formulas, chunks) if for_spreadsheets else chunks
            (_write_csv if form == "CSV" else _write_parquet)(files.enter_context(replacing(target)), chunks)
    return paths


def _write_csv(path: Path, chunks: Iterator[pd.DataFrame]) -> None:
    for n, chunk in enumerate(chunks):
        chunk.to_csv(path, mode="a", header=not n, index=False, lineterminator="\n")


def _write_parquet(path: Path, chunks: Iterator[pd.DataFrame]) -> None:
    first = pa.Table.from_pandas(next(chunks), preserve_index=False)
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for chunk in chunks:
            writer.write_table(pa.Table.from_pandas(chunk, first.schema, preserve_index=False))


def _write_sqlite(path: Path, tables: Tables) -> None:
    """Each table is stored in the order of its first column and rank, so a look-up reads one stretch."""
    try:
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("PRAGMA journal_mode = OFF")
            for name, chunks in tables.items():
                columns = ", ".join(f"{column} {kind}" for column, kind in _COLUMNS[name].items())
                database.execute(
                    f"CREATE TABLE {name} ({columns}, PRIMARY KEY ({next(iter(_COLUMNS[name]))}, rank)) WITHOUT ROWID"
                )
                for chunk in chunks:
                    database.executemany(
                        f"INSERT INTO {name} VALUES (?, ?, ?, ?)",
                        zip(*(chunk[column].tolist() for column in chunk), strict=True),
                    )
    except sqlite3.OperationalError as error:
        raise OSError(str(error)) from None


def bundle_path(run: Run, suffix: str, k: int) -> Path:
    return run.folder / f"published-{k}{suffix}.zip"


def publish_bundle(run: Run, suffix: str, k: int, progress: Progress) -> None:
    """The files as one archive in the run's folder, for the dashboard to offer."""
    with TemporaryDirectory(prefix="tailscope-") as scratch:
        paths = publish(run, Path(scratch, f"recommendations{suffix}"), k, progress, suffix == ".csv")
        with (
            replacing(bundle_path(run, suffix, k)) as draft,
            zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            for path in paths:
                archive.write(path, path.name)
