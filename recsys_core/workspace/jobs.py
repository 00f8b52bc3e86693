"""The queue: one JSON file for each job, so it outlives tabs, workers and the server.

A worker holds a job's lock while it runs it, and the system frees the lock if the worker dies. A finished job's file is
deleted; a failed one stays until it is dismissed.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field

from recsys_core.errors import TailscopeError
from recsys_core.progress import Point
from recsys_core.workspace.storage import read_record, write_record

Lane = Literal["trainer", "scorer", "projector", "compiler"]


class Priority(IntEnum):
    BASELINE = 0
    ASKED_FOR = 1
    BACKGROUND = 2


class Job(BaseModel):
    id: str
    """Follows from what is to be done, so that asking twice queues once."""
    lane: Lane
    task: str
    arguments: dict[str, Any] = {}
    label: str
    dataset: str = ""
    makes: str = ""
    """The id of the run that it will store, where that is known."""
    priority: Priority = Priority.ASKED_FOR
    after: str = ""
    """A job that must end first."""
    created: float = Field(default_factory=time.time)
    state: Literal["queued", "running", "failed"] = "queued"
    starts: int = 0
    """How often a worker began it and did not hand it back."""
    message: str = ""
    share: float = 0
    curve: list[Point] = []


class Queue:
    def __init__(self, home: Path) -> None:
        self.folder = home / "jobs"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise TailscopeError(f"Cannot write to the workspace {home}: {error.strerror}.") from None

    def jobs(self) -> list[Job]:
        """In the order in which they will run."""
        found = (self.get(path.stem) for path in self.folder.glob("[!.]*.json"))
        return sorted(filter(None, found), key=lambda job: (job.state != "running", job.priority, job.created))

    def get(self, id: str) -> Job | None:
        try:
            return read_record(self._path(id), Job)
        except TailscopeError:
            return None

    def submit(self, job: Job) -> Job:
        """If it is there already, failed or not, it stays as it is, but may move up."""
        with FileLock(self.folder / "submit.lock"):
            existing = self.get(job.id)
            if existing and (existing.state != "queued" or existing.priority <= job.priority):
                return existing
            self._path(job.id, ".cancel").unlink(missing_ok=True)
            self.save(job)
        return job

    def save(self, job: Job) -> None:
        write_record(self._path(job.id), job)

    def ready(self, lane: Lane | None = None) -> list[Job]:
        """Those that a worker should try to claim. One marked as running may have lost its worker."""
        active = [job for job in self.jobs() if job.state != "failed"]
        ids = {job.id for job in active}
        return [job for job in active if lane in (None, job.lane) and job.after not in ids]

    @contextmanager
    def claim(self, id: str) -> Iterator[Job | None]:
        """The job as it now stands, or None if it is gone or someone else has it."""
        lock = FileLock(self._path(id, ".lock"), timeout=0)
        try:
            lock.acquire()
        except Timeout:
            yield None
            return
        try:
            yield self.get(id)
        finally:
            lock.release()

    def cancel(self, id: str) -> None:
        """Also dismisses a failed job."""
        with self.claim(id) as job:
            if job:
                self.remove(id)
            elif self.get(id):
                self._path(id, ".cancel").touch()

    def is_cancelled(self, id: str) -> bool:
        return self._path(id, ".cancel").exists()

    def remove(self, id: str) -> None:
        for suffix in (".json", ".cancel", ".lock"):
            with suppress(OSError):
                self._path(id, suffix).unlink()

    def _path(self, id: str, suffix: str = ".json") -> Path:
        return self.folder / f"{id}{suffix}"
