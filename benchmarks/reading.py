"""Time and peak memory of `tailscope add`, start-up included, on 5 and 50 million rows. Needs 15 GB of disk."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.logs import write_log
from benchmarks.processes import measure_tailscope


def main(sizes: list[int]) -> None:
    with TemporaryDirectory() as scratch:
        home, log = Path(scratch) / "home", Path(scratch) / "log.csv"
        for uuids in (False, True):
            first = None
            for rows in sizes:
                write_log(log, rows, uuids)
                # Otherwise the system would still be flushing the generated file during the measurement.
                with log.open("r+b") as file:
                    os.fsync(file.fileno())
                seconds, peak, status = measure_tailscope(home, "add", f"{rows} {uuids}", log)
                assert status == 0
                first = first or seconds
                kind = "UUIDs and dates" if uuids else "short ids"
                print(
                    f"{rows:>11,} rows, {kind:<15} {seconds:5.1f} s ({seconds / first:4.1f}x) {peak:5.2f} GB",
                    flush=True,
                )
        with log.open("w") as text:
            text.writelines(["user,item\n", *["1,2\n" * 1_000_000] * 101])
        seconds, peak, status = measure_tailscope(home, "add", "too long", log)
        assert status == 2
        print(f"101,000,000 rows are refused in {seconds:.1f} s, {peak:.2f} GB")


if __name__ == "__main__":
    main([int(rows) for rows in sys.argv[1:]] or [5_000_000, 50_000_000])
