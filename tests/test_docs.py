import re
import shlex
from pathlib import Path

from docs.model_reference import PAGE, reference
from recsys_core.workspace.studies import find_study, plan_study

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_python_examples_run(workspace):
    names = {}
    for code in blocks("python.md", "python"):
        exec(code, names)
    assert len(names["figure"].data) == 4
    assert "my-svd (rank=24)" in [run.label for run in workspace.runs("demo")]


def test_the_example_augmentation_trains(planted, workspace, monkeypatch):
    monkeypatch.setattr("recsys_core.self_supervision.augmentations.catalogue._own", {})
    exec(blocks("self-supervision.md", "python")[0], {})
    assert (
        workspace.train(planted, "graph-ssl", augmentation="spare-the-tail", steps=2).info.settings["strength"] == 0.3
    )


def test_the_command_line_examples_run(cli):
    outputs = [cli(*shlex.split(line)[1:]) for line in blocks("command-line.md", "sh")[0].splitlines()]
    assert "because this user had" in outputs[-1]


def test_the_example_study_plans(planted, write):
    study = find_study(write(blocks("tuning-and-studies.md", "toml")[0], "study.toml"))
    assert len(plan_study(planted, study)) == 12


def test_the_model_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == reference(), "Run: python docs/model_reference.py"


def test_links_lead_somewhere():
    for page in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE) if anchor else []
            assert not anchor or anchor in [heading.lower().replace(" ", "-").strip("?`") for heading in headings], (
                page.name,
                anchor,
            )
