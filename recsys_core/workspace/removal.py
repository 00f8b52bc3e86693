"""What a deletion would take with it, for its confirmation."""

from recsys_core.text import count, listed
from recsys_core.workspace.dataset_store import DEMO
from recsys_core.workspace.run import Run, runs_in
from recsys_core.workspace.workspace import Workspace


def dataset_loss(workspace: Workspace, name: str) -> str:
    runs, again = count(sum(map(len, workspace.runs_and_problems(name))), "run"), " The demo itself comes back."
    return f"This deletes {name} with its {runs} and their maps, and cannot be undone.{again * (name == DEMO)}"


def run_loss(workspace: Workspace, reference: str) -> str:
    from recsys_core.workspace.studies import studies_using

    folder = workspace.run_folder(reference)
    runs, problems = runs_in(folder.parents[1])
    if folder.name in problems:
        return f"This deletes the run {folder.name}, which cannot be opened, and cannot be undone."
    run, children = Run(folder), [other.label for other in runs if other.info.parent == folder.name]
    sentences = [f"This deletes {run.label} with its lists and maps, and cannot be undone."]
    sentences += [f"Runs made from it stay: {listed(children, most=5)}."] * bool(children)
    if studies := studies_using(workspace, run):
        sentences.append(f"These studies will have to train it again: {listed(studies, most=5)}.")
    return " ".join(sentences)
