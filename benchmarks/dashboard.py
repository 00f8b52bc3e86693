"""The dashboard, timed in Chromium.

python -m benchmarks.dashboard                       a first launch, with nothing compiled
python -m benchmarks.dashboard WORKSPACE DATASET     redraws with ten runs, at rest and while a job trains
"""

import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlencode

import numpy as np
from playwright.sync_api import Page

from app import PAGES
from benchmarks.browser import IDLE, chromium, fill, open_page, quiet_home, server, settle
from recsys_core.workspace.jobs import Queue
from recsys_core.workspace.run_files import default_buckets
from recsys_core.workspace.supervisor import DEMO_MODELS
from recsys_core.workspace.tasks import training_job
from recsys_core.workspace.workspace import Workspace

_RUNS: list[tuple[str, dict[str, Any]]] = [
    ("ials", {}),
    ("item-knn", {}),
    ("rp3beta", {"neighbours": 20}),
    *(("bpr", {"epochs": epochs}) for epochs in (5, 10)),
    *(("ials", {"width": width, "epochs": 3}) for width in (8, 16, 32)),
]
_CONTROLS = {
    ("Data", "Shape"): ("one chart", "How many", 6),
    ("Compare", "By popularity"): ("two charts", "List length K", 21),
    ("Compare", "Leaderboard"): ("one chart", "List length K", 31),
    ("Compare", "Differences"): ("one chart", "List length K", 41),
    ("Compare", "By user"): ("one chart", "List length K", 51),
    ("Embeddings", ""): ("map", "Find an item", 1),
    ("Explain", "Why this item?"): ("two charts", "User id", 101),
}
# From the user's click or key until the script has rerun, its charts are drawn and the next frame is painted.
_STOPWATCH = f"""() => {{ window.redraw = new Promise(done => {{
    let started, ran = false;
    setTimeout(() => ran || done(NaN), 5000);
    for (const kind of ['click', 'keydown'])
        addEventListener(kind, event => started ??= event.timeStamp, {{capture: true, once: true}});
    const app = document.querySelector('[data-testid=stApp]');
    const watcher = new MutationObserver(() => ran = true);
    watcher.observe(app, {{attributeFilter: ['data-test-script-state']}});
    const check = () => ran && ({IDLE})()
        ? (watcher.disconnect(), requestAnimationFrame(() => setTimeout(() => done(performance.now() - started))))
        : setTimeout(check, 10);
    check();
}}) }}"""


def first_launch(page: Page, home: Path, address: str, started: float) -> None:
    def report(what: str) -> None:
        print(f"{what:<28} {time.perf_counter() - started:6.1f} s", flush=True)

    page.goto(address)
    page.get_by_text("The long tail: users of each item").wait_for()
    report("long-tail curve")
    page.get_by_text("beats popularity").wait_for(timeout=120_000)
    report("first comparison")
    while {run.label for run in Workspace(home).runs("demo")} < {"popularity", "trending", *DEMO_MODELS}:
        page.wait_for_timeout(500)
    report("all models")
    while Queue(home).jobs():
        page.wait_for_timeout(500)
    report("UMAP compiled")


class Redraws:
    def __init__(self, page: Page) -> None:
        self.page, self.largest_message = page, 0
        self.timings: dict[tuple[str, str], list[float]] = {}
        page.on("websocket", lambda socket: socket.on("framereceived", self._received))

    def _received(self, message: str | bytes) -> None:
        self.largest_message = max(self.largest_message, len(message))

    def timed(self, kind: str, name: str, act: Callable[[], None]) -> None:
        settle(self.page, 150)
        self.page.evaluate(_STOPWATCH)
        act()
        # A job's own redraw can end before the click, and the shortest reruns never show as running.
        if np.isfinite(seconds := self.page.evaluate("window.redraw") / 1000):
            self.timings.setdefault((kind, name), []).append(seconds)
        else:
            print(f"  not timed: {name}")

    def type_in(self, kind: str, label: str, value: object) -> None:
        field = self.page.get_by_label(label, exact=True).and_(self.page.locator("input"))
        settle(self.page, 150)
        field.fill(str(value))
        self.timed(kind, label, partial(field.press, "Enter"))

    def walk(self, turn: int) -> None:
        """Every page, every tab, which counts as a page, and the main controls, each set to a new value."""
        page = self.page
        for title, _ in (*list(PAGES.values())[1:], PAGES["overview"]):
            self.timed("map" if title == "Embeddings" else "page", title, partial(open_page, page, title))
            tabs = page.get_by_role("tab").all()
            for tab in [None, *tabs[1:]]:
                name = (tab or tabs[0]).inner_text() if tabs else ""
                if tab:
                    self.timed("page", f"{title}, {name}", tab.click)
                if control := _CONTROLS.get((title, name)):
                    self.type_in(control[0], control[1], control[2] + turn)
                if title == "Data" and not tab:
                    # Other buckets would have Compare queue every run's rescoring, and nothing would be at rest.
                    fill(page, "How many", "5")

    def report(self, condition: str) -> None:
        print(f"\n{condition}; the largest message was {self.largest_message / 1e6:.2f} MB")
        for (kind, name), seconds in sorted(self.timings.items()):
            print(f"  {kind:<10} {name:<48} median {median(seconds):5.2f} s, slowest {max(seconds):5.2f} s")
        for kind in sorted({kind for kind, _ in self.timings}):
            pooled = [one for (of, _), seconds in self.timings.items() if of == kind for one in seconds]
            print(f"{kind:<10} median {median(pooled):.2f} s, 95th percentile {np.percentile(pooled, 95):.2f} s")
        self.timings.clear()


def redraws(page: Page, home: Path, dataset: str, turns: int = 3) -> None:
    workspace, queue, clock = Workspace(quiet_home(home)), Queue(home), Redraws(page)
    runs = workspace.baselines(dataset)
    runs += [workspace.train(dataset, name, **settings) for name, settings in _RUNS]
    for run in runs:
        # What the dashboard queues after each run.
        run.within_ranks(default_buckets(run.dataset))
        run.store_exposure()
    with server(home) as (address, _):
        page.goto(f"{address}/?{urlencode({'dataset': dataset})}")
        clock.walk(0)
        clock.report("The first visit")
        print(f"Waiting for {len(queue.ready())} jobs that the pages queued", flush=True)
        while queue.ready():
            page.wait_for_timeout(500)
        for turn in range(1, turns + 1):
            clock.walk(turn)
        clock.report("At rest")
        job = queue.submit(training_job(dataset, "bpr", "bpr", {"epochs": 10_000, "width": 1024}))
        for turn in range(turns + 1, turns + 3):
            clock.walk(turn)
        clock.report("While a job trains")
        queue.cancel(job.id)


def main() -> None:
    with TemporaryDirectory() as scratch, chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        if sys.argv[1:]:
            return redraws(page, Path(sys.argv[1]), sys.argv[2])
        os.environ["NUMBA_CACHE_DIR"], home, started = f"{scratch}/numba", Path(scratch, "home"), time.perf_counter()
        with server(home) as (address, _):
            return first_launch(page, home, address, started)


if __name__ == "__main__":
    main()
