"""A worker process: `python -m recsys_core.workspace.worker LANE HOME`.

It runs its lane's jobs one at a time. A second thread answers the server's questions on standard input, so a question
never waits behind a job, and ends the process when that pipe closes, so no worker outlives its server.
"""

import json
import os
import sys
import threading
import time
import traceback
from contextlib import suppress
from typing import Any, NoReturn, TextIO, cast

from recsys_core.errors import TailscopeError, plain_message
from recsys_core.progress import Update
from recsys_core.workspace import questions
from recsys_core.workspace.jobs import Job, Lane, Priority, Queue
from recsys_core.workspace.tasks import TASKS
from recsys_core.workspace.workspace import Workspace

_POLL_SECONDS = 0.1
_REPORT_SECONDS = 0.25
_GRACE_SECONDS = 1.5
_MOST_STARTS = 2


class _Interrupted(BaseException):
    """Raised through the progress callback. Not an Exception, so that no library swallows it."""


class Worker:
    def __init__(self, lane: Lane, workspace: Workspace) -> None:
        self.lane, self.workspace, self.queue = lane, workspace, Queue(workspace.home)
        self.current: Job | None = None
        self.saving = threading.RLock()
        self.last_report = 0.0

    def work(self) -> None:
        """Until the process ends; the compiler, which has one job, then frees its memory."""
        while True:
            try:
                if not any(self._try(job.id) for job in self.queue.ready(self.lane)):
                    if self.lane == "compiler":
                        return
                    time.sleep(_POLL_SECONDS)
            except (TailscopeError, OSError):
                # The queue itself cannot be written. The pages say why, and its jobs wait until it can.
                time.sleep(_GRACE_SECONDS)

    def _try(self, id: str) -> bool:
        with self.queue.claim(id) as job:
            if job is None or job.state == "failed":
                return False
            if self.queue.is_cancelled(id):
                self.queue.remove(id)
            elif job.starts >= _MOST_STARTS:
                self._fail(
                    job, "Its worker stopped twice without a word, most likely for lack of memory or disk space."
                )
            else:
                self._run(job)
            return True

    def _run(self, job: Job) -> None:
        job.state, job.starts, job.message, job.share, job.curve = "running", job.starts + 1, "Starting", 0, []
        self.queue.save(job)
        self.current, problem, interrupted = job, None, False
        try:
            TASKS[job.task](self.workspace, self._report, **job.arguments)
        except _Interrupted:
            interrupted = True
        except Exception as error:
            problem = _describe(error)
        with self.saving:
            self.current = None
            if self.queue.is_cancelled(job.id) or not (problem or interrupted):
                self.queue.remove(job.id)
            elif problem:
                self._fail(job, problem)
            else:
                self._hand_back(job)

    def _report(self, update: Update) -> None:
        with self.saving:
            job = self.current
            if job is None:
                raise _Interrupted
            job.message, job.share = update.message, update.share or job.share
            job.curve += [update.point] if update.point else []
            if time.monotonic() - self.last_report < _REPORT_SECONDS:
                return
            self.last_report = time.monotonic()
            if self.queue.is_cancelled(job.id) or self._must_give_way(job):
                raise _Interrupted
            # A lost report is no reason to lose the work. Windows refuses while the server reads the file.
            with suppress(TailscopeError):
                self.queue.save(job)

    def _must_give_way(self, job: Job) -> bool:
        waiting = self.queue.ready(self.lane) if job.priority == Priority.BACKGROUND and job.share < 0.9 else []
        return any(other.priority < job.priority and other.state == "queued" for other in waiting)

    def _hand_back(self, job: Job) -> None:
        self.queue.save(job.model_copy(update={"state": "queued", "starts": 0, "message": "", "share": 0, "curve": []}))

    def _fail(self, job: Job, message: str) -> None:
        self.queue.save(job.model_copy(update={"state": "failed", "message": message}))

    def watch_for_cancellation(self) -> None:
        """A matrix inversion or a map never reports, so only ending the process can cancel it."""
        while True:
            time.sleep(_POLL_SECONDS)
            if (job := self.current) and self.queue.is_cancelled(job.id):
                time.sleep(_GRACE_SECONDS)
                with self.saving:
                    if self.current is job:
                        self.queue.remove(job.id)
                        os._exit(0)

    def answer(self, replies: TextIO) -> NoReturn:
        try:
            for line in sys.stdin:
                print(json.dumps(self._reply(*json.loads(line))), file=replies, flush=True)
        finally:
            self.leave()

    def _reply(self, *question: Any) -> dict[str, Any]:
        try:
            return {"answer": questions.answer(self.workspace, *question)}
        except Exception as error:
            return {"error": _describe(error)}

    def leave(self) -> NoReturn:
        """The job in hand goes back in the queue, for the next server."""
        with self.saving:
            try:
                if self.current:
                    self._hand_back(self.current)
            finally:
                os._exit(0)


def _describe(error: Exception) -> str:
    if message := plain_message(error):
        return message
    traceback.print_exception(error)
    return f"An unexpected {type(error).__name__}: {error}. The terminal has the details."


def main() -> None:
    # Replies keep the real standard output to themselves; whatever a library prints goes to standard error.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    worker = Worker(cast(Lane, sys.argv[1]), Workspace(sys.argv[2]))
    threading.Thread(target=worker.answer, args=(replies,), daemon=True).start()
    threading.Thread(target=worker.watch_for_cancellation, daemon=True).start()
    try:
        worker.work()
    except KeyboardInterrupt:
        worker.leave()
    worker.leave()


if __name__ == "__main__":
    main()
