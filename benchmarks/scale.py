"""From a generated CSV to results by bucket on the command line, at 5 million rows and at a tenth of that.

    python -m benchmarks.scale WORKSPACE

The folder must be new. It keeps the dataset `large`, for `benchmarks.first_minute` and `benchmarks.dashboard`.
"""

import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.logs import write_items, write_log
from benchmarks.processes import measure_tailscope

MODELS = ("popularity", "item-knn", "ials")


def main(home: Path) -> None:
    for name, rows in (("tiny", 5_000), ("tenth", 500_000), ("large", 5_000_000)):
        with TemporaryDirectory() as scratch:
            log, items = Path(scratch, "log.csv"), Path(scratch, "items.csv")
            write_log(log, rows)
            write_items(items, rows)
            commands = [("add", name, log, "--items", items), *(("train", name, model) for model in MODELS)]
            commands += [("evaluate", f"{name}/{model}") for model in MODELS]
            usages = [measure_tailscope(home, *command) for command in commands]
        assert not any(usage.status for usage in usages)
        # The tiny log only loads or compiles the kernels.
        if name != "tiny":
            total, peak = sum(usage.seconds for usage in usages), max(usage.gigabytes for usage in usages)
            steps = ", ".join(f"{usage.seconds:.1f}" for usage in usages)
            print(f"{rows:,} rows: {total:.1f} s ({steps}), {peak:.2f} GB", flush=True)
    measure_tailscope(home, "train", "demo", "ials")
    for command in (["--help"], ["evaluate", "demo/ials"]):
        print(*command, f"{median(measure_tailscope(home, *command).seconds for _ in range(5)):.2f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
