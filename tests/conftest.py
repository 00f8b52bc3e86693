import json
import sys

import pytest
from hypothesis import settings

from recsys_core import Workspace
from recsys_core.cli import main
from tests.logs import planted_items, planted_log

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("TAILSCOPE_HOME", str(tmp_path / "home"))
    return Workspace()


@pytest.fixture
def write(tmp_path):
    def write(content, name="log.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write


@pytest.fixture
def add(workspace, write):
    """Add text as a file, or any other source as it is, under a new name."""
    names = (f"data{n}" for n in range(1000))
    return lambda log, **options: workspace.add(next(names), write(log) if isinstance(log, str) else log, **options)


@pytest.fixture
def planted(workspace):
    return workspace.add("planted", planted_log(), items=planted_items())


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A workspace with the dataset `planted` and a few runs. Tests must not change it."""
    workspace = Workspace(tmp_path_factory.mktemp("trained"))
    workspace.add("planted", planted_log(), items=planted_items())
    workspace.baselines("planted")
    for model in ("item-knn", "ease", "ials", "bpr"):
        workspace.train("planted", model)
    for model in ("lightgcn", "sgl", "simgcl"):
        workspace.rename_run(workspace.train("planted", model, steps=30).id, model)
    return workspace


@pytest.fixture
def cli(workspace, monkeypatch, capsys):
    """Run `tailscope ...` in this process. Returns standard output, parsed under --json, or the error on failure."""

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["tailscope", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        assert (stop.value.code or 0) == status, err
        return err if status else json.loads(out) if "--json" in arguments else out

    return run
