"""Kill a worker, then the server, then a command that adds a dataset, at random moments. Nothing finished may suffer.

python -m benchmarks.soak [ROUNDS]
"""

import os
import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.browser import quiet_home, server
from benchmarks.logs import write_log
from recsys_core.workspace import run_files, tasks
from recsys_core.workspace.jobs import Queue
from recsys_core.workspace.workspace import Workspace

_PATIENCE = 180


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "It waited in vain."
        time.sleep(0.002)


class Soak:
    def __init__(self, folder: Path, rows: int) -> None:
        self.log, self.home, self.random = folder / "log.csv", quiet_home(folder / "home"), random.Random(0)
        write_log(self.log, rows)
        self.workspace, self.queue = Workspace(self.home), Queue(self.home)
        self.digest = self.workspace.add("log", self.log).info.digest
        self.finished: dict[Path, str] = {}
        self.kills: Counter[str] = Counter()
        self.seeds = 0

    def kill_at_random(self, process: psutil.Process, saved: str, is_working: Callable[[], object]) -> None:
        """Half the time during a save, which is over too soon to be met by chance."""

        def drafts() -> set[Path]:
            with suppress(FileNotFoundError):
                return set(self.home.glob(f"staging/*/{saved}"))
            return set()

        earlier, saving = drafts(), self.random.random() < 0.5
        wait_until(lambda: not is_alive(process) or (drafts() - earlier if saving else is_working()))
        time.sleep(self.random.uniform(0, 0.005 if saving else 0.5))
        self.kills[("saving" if drafts() - earlier else "working") if is_alive(process) else "too late"] += 1
        with suppress(psutil.NoSuchProcess):
            process.kill()

    def is_training(self) -> bool:
        """It also keeps the queue from running dry."""
        waiting = self.queue.ready("trainer")
        for _ in range(3 - len(waiting)):
            self.seeds += 1
            self.queue.submit(tasks.training_job("log", "bpr", f"seed {self.seeds}", {"epochs": 20}, self.seeds))
        return any(job.share for job in waiting)

    def one_round(self, number: int) -> None:
        with server(self.home) as (_, process):
            served = psutil.Process(process.pid)
            self.is_training()
            wait_until(lambda: trainers(served))
            self.kill_at_random(trainers(served)[0], run_files.LISTS_FILE, self.is_training)
            self.is_training()
            self.kill_at_random(served, run_files.LISTS_FILE, self.is_training)
        wait_until(
            lambda: not any(str(self.home) in (one.info["cmdline"] or ()) for one in psutil.process_iter(["cmdline"]))
        )
        command = [sys.executable, "-m", "recsys_core", "add", f"copy {number}", str(self.log)]
        environment = os.environ | {"TAILSCOPE_HOME": str(self.home)}
        with psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as adding:
            self.kill_at_random(adding, "events.parquet", adding.stderr.readline)
        self.check()

    def check(self) -> None:
        runs, problems = self.workspace.runs_and_problems("log")
        assert not problems and not self.workspace.problems()
        for info in self.workspace.dataset_infos():
            assert info.name == "demo" or (info.digest, len(self.workspace.dataset(info.name).users)) == (
                self.digest,
                info.users,
            )
        now = {
            path: sha256(path.read_bytes()).hexdigest()
            for run in runs
            for path in (run.folder / name for name in (run_files.INFO_FILE, *run_files.ESSENTIAL))
        }
        assert self.finished.items() <= now.items()
        self.finished = now

    def finish(self) -> str:
        """Every job must end as a run, or say what stopped it."""
        with server(self.home):
            wait_until(lambda: not self.queue.ready())
        self.check()
        runs, failed = self.workspace.runs("log"), self.queue.jobs()
        assert all("stopped twice" in job.message for job in failed)
        assert {run.info.seed for run in runs} | {job.arguments.get("seed") for job in failed} >= set(
            range(1, self.seeds + 1)
        )
        assert all(run.evaluate()["ndcg"] > 0 for run in runs)
        endings = f"{len(runs)} made a run, and {len(failed)} say why they stopped"
        return f"Kills: {dict(self.kills)}. Of {self.seeds} jobs, {endings}."


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return bool(process.status() != psutil.STATUS_ZOMBIE)
    return False


def trainers(served: psutil.Process) -> list[psutil.Process]:
    return [child for child in served.children() if is_alive(child) and "trainer" in child.cmdline()]


def soak(folder: Path, rounds: int, rows: int = 100_000) -> Soak:
    trial = Soak(folder, rows)
    for number in range(rounds):
        trial.one_round(number)
    print(trial.finish())
    return trial


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        soak(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 50)
