"""Training on a Dask cluster. A worker gets the dataset's files and a plan, and sends back the run's files."""

import io
import warnings
from asyncio import CancelledError
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from recsys_core.errors import TailscopeError
from recsys_core.progress import Progress, Update, silent
from recsys_core.registry import model_class
from recsys_core.workspace.dataset_files import read_dataset
from recsys_core.workspace.exporting import pack_run
from recsys_core.workspace.fitting import plan_run
from recsys_core.workspace.run_files import RunInfo
from recsys_core.workspace.tuning import make_run

_CONNECT_SECONDS = 10


def _files_of(dataset_folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in dataset_folder.iterdir() if path.is_file()}


def _train(files: dict[str, bytes], plan_json: str) -> bytes:
    """Runs on a worker, which shares no disk with the caller."""
    plan = RunInfo.model_validate_json(plan_json)
    with TemporaryDirectory(prefix="tailscope-") as scratch:
        for name, content in files.items():
            Path(scratch, name).write_bytes(content)
        dataset, model, folder = (
            read_dataset(Path(scratch)),
            model_class(plan.model)(**plan.changed),
            Path(scratch, "run"),
        )
        if plan_run(dataset, model, plan.seed, plan.tuning).id != plan.id:
            raise TailscopeError(
                f"A worker has another version of {plan.model}. Install the same Tailscope on all machines."
            )
        folder.mkdir()
        make_run(dataset, model, plan, folder, silent)
        pack_run(folder, archive := io.BytesIO())
    return archive.getvalue()


def train_on_cluster(
    address: str, dataset_folder: Path, plans: list[RunInfo], progress: Progress
) -> Iterator[io.BytesIO]:
    """Each run's archive, as it finishes. A run that fails does not stop the others."""
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise TailscopeError("A cluster needs Dask, which is optional: pip install 'dask[distributed]'") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TailscopeError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    problems = []
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        # As a task's result, unlike scattered data, the files survive the loss of the worker that holds them.
        files = client.submit(dict, _files_of(dataset_folder), pure=False)
        pending = {client.submit(_train, files, plan.model_dump_json(), pure=False): plan for plan in plans}
        progress(Update("Waiting for the cluster's workers", 0))
        for n, future in enumerate(as_completed(pending, loop=client.loop), 1):
            label = pending.pop(future).label
            try:
                archive = future.result()
            except (Exception, CancelledError) as error:
                problems.append(f"{label} failed on the cluster. {str(error) or type(error).__name__}")
            else:
                yield io.BytesIO(archive)
            progress(Update(f"{n} of {len(plans)} runs are back", n / len(plans)))
    if problems:
        raise TailscopeError(" ".join(problems[:3]))
