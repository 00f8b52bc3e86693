"""A dashboard server and a Chromium to drive it, for the benchmarks and the browser tests."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
IDLE = """() => document.querySelector('[data-testid=stApp]')?.dataset.testScriptState === 'notRunning'
    && document.querySelector('[data-testid=stMain] h1')
    && !document.querySelector('[data-stale=true], [data-testid=stSkeleton]')
    && [...document.querySelectorAll('[data-testid=stPlotlyChart]')].every(chart => chart.querySelector('.main-svg'))"""


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def quiet_home(home: Path) -> Path:
    """A workspace past its first launch, so that the demo's models do not train."""
    (home / "jobs").mkdir(parents=True, exist_ok=True)
    (home / "jobs" / "welcomed").touch()
    return home


@contextmanager
def server(
    home: Path,
    command: Sequence[str] = (sys.executable, "-m", "recsys_core", "--no-browser", "--port"),
    cwd: Path | None = None,
) -> Iterator[tuple[str, "subprocess.Popen[bytes]"]]:
    """The address and the process. The port is added to the end of `command`."""
    port = free_port()
    process = subprocess.Popen([*command, str(port)], env=os.environ | {"TAILSCOPE_HOME": str(home)}, cwd=cwd)
    try:
        deadline = time.monotonic() + 60
        while not _listens(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError("The server did not start.")
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}", process
    finally:
        process.terminate()
        try:
            process.wait(20)
        finally:
            process.kill()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def chromium() -> Iterator[Browser]:
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=_QUIET) as browser:
        yield browser


def settle(page: Page, pause: int = 300) -> None:
    """Wait until the script has finished and its charts are drawn. The pause lets a rerun begin first."""
    page.wait_for_timeout(pause)
    page.wait_for_function(IDLE, timeout=120_000)


def open_page(page: Page, name: str) -> None:
    page.get_by_test_id("stSidebarNav").get_by_role("link", name=name).click()
    page.get_by_role("heading", name=name, level=1).wait_for()


def choose(page: Page, label: str, option: str) -> None:
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option).first.click()


def fill(page: Page, label: str, value: str) -> None:
    field = page.get_by_label(label, exact=True).and_(page.locator("input"))
    field.fill(value)
    field.press("Enter")


def upload(page: Page, label: str, *paths: Path) -> None:
    page.get_by_test_id("stFileUploader").filter(has_text=label).locator("input").first.set_input_files(paths)
