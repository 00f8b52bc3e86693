"""A first launch with nothing compiled, and then redraws with the stored runs, timed in Chromium.

With a workspace folder and a dataset's name as arguments, it times only the redraws, on that dataset.
"""

import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

from playwright.sync_api import Page

from benchmarks.browser import IDLE, chromium, open_page, server, settle
from recsys_core.ui.compare_tabs import TABS
from recsys_core.workspace.jobs import Queue
from recsys_core.workspace.supervisor import DEMO_MODELS
from recsys_core.workspace.workspace import Workspace

# From the user's click or key until the script has rerun, its charts are drawn and the next frame is painted.
_STOPWATCH = f"""() => {{ window.redraw = new Promise(done => {{
    let started, ran = false;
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


def redraws(page: Page, address: str, dataset: str) -> None:
    timings: dict[str, list[float]] = {}

    def timed(name: str, act: Callable[[], None]) -> None:
        settle(page)
        page.evaluate(_STOPWATCH)
        act()
        timings.setdefault(name, []).append(page.evaluate("window.redraw") / 1000)

    def type_in(name: str, label: str, value: object) -> None:
        field = page.get_by_label(label, exact=True).and_(page.locator("input"))
        settle(page)
        field.fill(str(value))
        timed(name, partial(field.press, "Enter"))

    page.goto(f"{address}/?{urlencode({'dataset': dataset})}")
    for turn in range(5):
        for name in ("Data", "Models", "Compare"):
            timed(f"page: {name}", partial(open_page, page, name))
        type_in("control: K", "List length K", 21 + turn)
        for tab in [*list(TABS)[1:], next(iter(TABS))]:
            timed(f"control: {tab} tab", page.get_by_role("tab", name=tab).click)
        timed("map: page", partial(open_page, page, "Embeddings"))
        type_in("map: search", "Find an item", 1 + turn)
        for name in ("Self-supervision", "Long tail", "In practice", "Explain"):
            timed(f"page: {name}", partial(open_page, page, name))
        timed("control: another user", page.get_by_role("button", name="Another").click)
        timed("page: Overview", partial(open_page, page, "Overview"))
    for name, seconds in sorted(timings.items()):
        print(f"{name:<28} median {median(seconds):5.2f} s, slowest {max(seconds):5.2f} s")
    for kinds in (("page",), ("control",), ("page", "control"), ("map",)):
        kind = " or ".join(kinds)
        pooled = [one for name, seconds in timings.items() if name.startswith(kinds) for one in seconds]
        print(f"{f'every {kind}':<28} median {median(pooled):5.2f} s")


def main() -> None:
    with TemporaryDirectory() as scratch, chromium() as browser:
        home, dataset = (Path(sys.argv[1]), sys.argv[2]) if sys.argv[1:] else (Path(scratch) / "home", "demo")
        if not sys.argv[1:]:
            os.environ["NUMBA_CACHE_DIR"] = str(Path(scratch) / "numba")
        page, started = browser.new_page(viewport={"width": 1280, "height": 900}), time.perf_counter()
        with server(home) as (address, _):
            if not sys.argv[1:]:
                first_launch(page, home, address, started)
            redraws(page, address, dataset)


if __name__ == "__main__":
    main()
