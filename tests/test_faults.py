"""What goes wrong around the program gets a plain message, and harms nothing else."""

import errno
import json
import shutil
import threading
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from benchmarks.soak import soak
from recsys_core import Buckets, TailscopeError
from recsys_core.models.ials import Ials
from recsys_core.workspace import tasks
from recsys_core.workspace.jobs import Queue
from recsys_core.workspace.studies import Series, Study, save_study
from recsys_core.workspace.worker import Worker
from tests.logs import planted_log
from tests.test_jobs import eventually


def no_room(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_kills_at_random_moments_harm_nothing_finished(tmp_path):
    trial = soak(tmp_path, rounds=2, rows=20_000)
    assert trial.kills.total() == 6
    assert trial.finished


@pytest.mark.parametrize("writer", ["recsys_core.workspace.storage.save_file", "pathlib.Path.write_text"])
def test_a_full_disk_on_the_command_line(writer, planted, workspace, cli, write, monkeypatch):
    kept, log = workspace.train(planted, "ease"), write(planted_log().to_csv(index=False))
    before = sorted(path for path in workspace.home.rglob("*") if path.suffix != ".lock")
    with monkeypatch.context() as full:
        full.setattr(writer, no_room)
        full.setattr("pyarrow.parquet.write_table", no_room)
        for command in (["train", "planted", "ials"], ["add", "another", log]):
            assert "No space left on device" in cli(*command, status=2)
    assert sorted(path for path in workspace.home.rglob("*") if path.suffix != ".lock") == before
    assert workspace.run(kept.id).evaluate()["ndcg"] > 0


def test_the_queue_waits_out_a_full_disk(planted, workspace, monkeypatch):
    queue, worker = Queue(workspace.home), Worker("compiler", workspace)
    queue.submit(tasks.training_job("planted", "ease", "ease", {}).model_copy(update={"lane": "compiler"}))
    refusals = []
    with monkeypatch.context() as full:
        full.setattr("pathlib.Path.write_text", lambda *_, **__: no_room(refusals.append(1)))
        full.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
        (thread := threading.Thread(target=worker.work, daemon=True)).start()
        eventually(lambda: refusals)
        assert "is full" in workspace.problems()[0]
    thread.join(60)
    assert ([run.label for run in workspace.runs()], workspace.problems()) == (["ease"], [])


@pytest.mark.parametrize("allocate", [np.empty, torch.empty])
def test_a_lack_of_memory(allocate, planted, workspace, cli, monkeypatch):
    monkeypatch.setattr(Ials, "learn", lambda *_: allocate(2**55))
    assert "ran out of memory" in cli("train", "planted", "ials", status=2)
    queue = Queue(workspace.home)
    for name in ("ials", "ease"):
        queue.submit(tasks.training_job("planted", name, name, {}).model_copy(update={"lane": "compiler"}))
    Worker("compiler", workspace).work()
    assert ["ran out of memory" in job.message for job in queue.jobs() if job.state == "failed"] == [True]
    assert [run.label for run in workspace.runs()] == ["ease"]


def test_a_damaged_file_that_follows_from_the_run_is_made_again(planted, workspace):
    run, buckets = workspace.train(planted, "ials"), Buckets.at([20])
    ranks = run.within_ranks(buckets)
    (path,) = run.folder.glob("within-*")
    path.write_bytes(path.read_bytes()[:-5])
    assert not workspace.run(run.id).has_within_ranks(buckets)
    assert (run.within_ranks(buckets) == ranks).all()


def test_a_dataset_of_a_newer_format_is_refused_politely_and_left_alone(planted, workspace):
    (path,) = workspace.home.glob("datasets/*/dataset.json")
    path.write_text(newer := json.dumps(json.loads(path.read_text()) | {"format": 999}))
    assert ["newer Tailscope" in problem for problem in workspace.problems()] == [True]
    with pytest.raises(TailscopeError, match="Upgrade to open it"):
        workspace.dataset("planted")
    with pytest.raises(TailscopeError, match="already a dataset"):
        workspace.add("planted", planted_log())
    assert path.read_text() == newer


def test_a_confirmation_says_what_depends_on_the_deleted(planted, workspace, cli):
    run = workspace.train(planted, "ease", refit=False)
    child = workspace.rerank(run, penalty=0.1)
    save_study(workspace, Study(title="Only EASE", series=[Series(model="ease")]))
    question = cli("remove-run", run.id, status=2)
    assert child.label in question
    assert "Only EASE" in question
    assert "its 2 runs" in cli("remove-dataset", "planted", status=2)
    cli("remove-run", run.id, "--yes")
    assert workspace.run(child.id).explain("Jazz-fan0", "Jazz-29").kind == "exact"
