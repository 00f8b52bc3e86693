"""The server's side of the queue: it asks for jobs, and starts a worker for each lane that has some."""

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import psutil

from recsys_core.datasets.dataset import Dataset
from recsys_core.errors import TailscopeError
from recsys_core.evaluation.buckets import Buckets
from recsys_core.workspace import tasks
from recsys_core.workspace.dataset_store import DEMO
from recsys_core.workspace.jobs import Job, Lane, Priority, Queue
from recsys_core.workspace.questions import QUESTIONS
from recsys_core.workspace.run import Run, missing_baselines
from recsys_core.workspace.run_files import Tuning
from recsys_core.workspace.workspace import Workspace

DEMO_MODELS = ("item-knn", "ease", "ials", "bpr", "lightgcn", "sgl", "simgcl")
"""Quickest first."""
_NICENESS: dict[Lane, int] = {"trainer": 5, "scorer": 0, "projector": 5, "compiler": 19}


class Supervisor:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.queue = workspace, Queue(workspace.home)
        self._workers: dict[Lane, subprocess.Popen[str]] = {}
        self._starting, self._asking, self._stopped = threading.Lock(), threading.Lock(), threading.Event()
        self._about_dataset = lru_cache(maxsize=32)(self._ask_about_dataset)

    def start(self) -> None:
        threading.Thread(target=self._watch, daemon=True).start()

    def stop(self) -> None:
        with self._starting:
            self._stopped.set()
        for process in self._workers.values():
            # Closing its input tells a worker to hand its job back and exit.
            with suppress(subprocess.TimeoutExpired, ValueError):
                process.communicate(timeout=3)
            process.kill()

    def _watch(self) -> None:
        while not self._stopped.wait(0.2):
            for lane in {job.lane for job in self.queue.ready()}:
                self.wake(lane)

    def wake(self, lane: Lane) -> subprocess.Popen[str]:
        with self._starting:
            if (lane not in self._workers or self._workers[lane].poll() is not None) and not self._stopped.is_set():
                self._workers[lane] = self._spawn(lane)
            return self._workers[lane]

    def _spawn(self, lane: Lane) -> subprocess.Popen[str]:
        # -P and the path make the worker import this very package, whatever the working folder holds.
        path = os.pathsep.join(filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]))
        command = [sys.executable, "-P", "-m", "recsys_core.workspace.worker", lane, str(self.workspace.home)]
        pipe = subprocess.PIPE
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=os.environ | {"PYTHONPATH": path})
        if niceness := _NICENESS[lane]:
            with suppress(psutil.Error):
                psutil.Process(process.pid).nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", niceness))
        return process

    def welcome(self) -> None:
        """On a workspace's first launch, queue the demo's models and then UMAP's compilation."""
        marker = self.queue.folder / "welcomed"
        dataset = self.workspace.dataset(DEMO)
        if marker.exists():
            return
        self.ensure_baselines(dataset, self.workspace.runs(dataset))
        jobs = [
            self.queue.submit(tasks.training_job(DEMO, name, name, {}, priority=Priority.BACKGROUND))
            for name in DEMO_MODELS
        ]
        self.queue.submit(tasks.WARM_UP.model_copy(update={"after": jobs[-1].id}))
        marker.touch()

    def ensure_baselines(self, dataset: Dataset, runs: list[Run], refit: bool = True) -> list[Job]:
        settings = {} if refit else {"refit": False}
        return [
            self.queue.submit(tasks.training_job(dataset.name, name, name, settings, priority=Priority.BASELINE))
            for name in missing_baselines(dataset, runs, refit)
        ]

    def train(
        self,
        dataset: Dataset,
        name: str,
        settings: dict[str, Any] | None = None,
        seed: int = 0,
        tuning: Tuning | None = None,
    ) -> Job | None:
        """Refuses at once what cannot work. None if this very run exists."""
        from recsys_core.registry import model_class
        from recsys_core.workspace.fitting import check_trainable, plan_run
        from recsys_core.workspace.tuning import check_tunable

        model = model_class(name)(**(settings or {}))
        check_trainable(dataset, model)
        if tuning:
            check_tunable(dataset, model)
        plan = plan_run(dataset, model, seed, tuning)
        if any(run.id == plan.id for run in self.workspace.runs(dataset)):
            return None
        job = tasks.training_job(dataset.name, name, plan.label, plan.changed, seed, tuning=tuning, run=plan.id)
        if (earlier := self.queue.get(job.id)) and earlier.state == "failed":
            self.queue.cancel(job.id)
        return self.queue.submit(job)

    def rescore(self, runs: list[Run], buckets: Buckets) -> list[Job]:
        """Queue what protocol 3 still lacks for these runs."""
        lacking = [run for run in runs if run.can_score and not run.has_within_ranks(buckets)]
        return [self.queue.submit(tasks.rescoring_job(run, buckets)) for run in lacking]

    def project(self, run: Run, method: str, kind: str = "item") -> Job:
        if method == "umap" and (warm_up := self.queue.get(tasks.WARM_UP.id)) and warm_up.after:
            self.queue.save(warm_up.model_copy(update={"after": ""}))
        return self.queue.submit(tasks.map_job(run, method, kind))

    def cancel_jobs_of(self, dataset: str, run: str | None = None) -> None:
        for job in self.queue.jobs():
            if job.dataset == dataset and run in (None, job.arguments.get("run")):
                self.queue.cancel(job.id)

    def ask(self, subject: Run | Dataset, question: str, **arguments: Any) -> Any:
        """One of the scorer's `QUESTIONS`. Answers are remembered."""
        if isinstance(subject, Dataset):
            return self._about_dataset(subject.name, subject.info.digest, question, **arguments)
        asking = partial(self._ask, question, subject.id, subject.info.dataset, arguments)
        return subject.remember((question, json.dumps(arguments)), asking)

    def explain(self, run: Run, user: str, item: str) -> Any:
        return self.ask(run, "explain", user=user, item=item)

    def _ask_about_dataset(self, name: str, digest: str, question: str, /, **arguments: Any) -> Any:
        """The digest tells it from an earlier dataset of that name."""
        return self._ask(question, None, name, arguments)

    def _ask(self, question: str, *details: Any) -> Any:
        with self._asking:
            scorer = self.wake("scorer")
            assert scorer.stdin and scorer.stdout
            with suppress(OSError):
                print(json.dumps([question, *details]), file=scorer.stdin, flush=True)
            reply = json.loads(scorer.stdout.readline() or '{"error": "The scorer stopped. Ask again."}')
        if "error" in reply:
            raise TailscopeError(reply["error"])
        return QUESTIONS[question].from_json(reply["answer"])
