"""Time and peak memory of a command."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil


class Usage(NamedTuple):
    seconds: float
    gigabytes: float
    status: int


def measure(command: Sequence[object], **options: Any) -> Usage:
    """`options` are those of `subprocess.Popen`."""
    started, peak = time.perf_counter(), 0
    with psutil.Popen(list(map(str, command)), **options) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    return Usage(time.perf_counter() - started, peak / 1e9, process.returncode)


def measure_tailscope(home: Path, *arguments: object) -> Usage:
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    environment = os.environ | {"TAILSCOPE_HOME": str(home)}
    return measure([sys.executable, "-m", "recsys_core", *arguments], env=environment, **quiet)
