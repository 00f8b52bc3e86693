import os
import subprocess
import sys
from contextlib import ExitStack

import pandas as pd

from benchmarks.browser import free_port
from recsys_core import Workspace
from recsys_core.workspace import studies
from tests.logs import planted_items, planted_log

STUDY = {"title": "Widths", "series": [{"model": "ials"}, {"model": "bpr"}], "vary": {"width": [2, 4, 8, 16]}}


def test_a_study_survives_a_killed_worker_and_gives_the_local_runs(planted, workspace, cli, tmp_path):
    address, study = f"tcp://127.0.0.1:{free_port()}", studies.Study.parse(STUDY)
    with ExitStack() as running:

        def start(name, *arguments):
            (folder := tmp_path / name).mkdir()
            command = [
                sys.executable,
                "-m",
                "dask",
                *arguments,
                "--host",
                "127.0.0.1",
                "--no-dashboard",
                "--dashboard-address",
                "127.0.0.1:0",
            ]
            process = running.enter_context(
                subprocess.Popen(command, cwd=folder, env=os.environ | {"TAILSCOPE_HOME": str(folder)})
            )
            running.callback(process.kill)
            return process

        start("scheduler", "scheduler", "--port", address.rpartition(":")[2])
        workers = [start(name, "worker", address, "--nthreads", "1", "--no-nanny") for name in ("first", "second")]

        def kill_one(update):
            if update.message.startswith("1 of 8"):
                workers[0].kill()

        remote = studies.run_study(workspace, planted, study, kill_one, address)
        tuned = cli("train", "planted", "ease", "--tune", 2, "--cluster", address, "--json")
        assert (workers[0].wait() != 0, workers[1].poll(), len(tuned["trials"])) == (True, None, 2)
    alone = Workspace(tmp_path / "alone")
    local = studies.run_study(alone, alone.add("planted", planted_log(), items=planted_items()), study)
    for (_, theirs), (_, ours) in zip(remote, local, strict=True):
        assert (theirs.id, theirs.label) == (ours.id, ours.label)
        pd.testing.assert_frame_equal(theirs.recommend(100), ours.recommend(100))
    assert not list((tmp_path / "second").glob("datasets"))


def test_no_scheduler_gets_a_plain_message(planted, cli, monkeypatch):
    monkeypatch.setattr("recsys_core.workspace.cluster._CONNECT_SECONDS", 0.3)
    assert "Cannot reach a Dask scheduler" in cli(
        "train", "planted", "ease", "--cluster", f"127.0.0.1:{free_port()}", status=2
    )
