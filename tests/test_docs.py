import re
import shlex
from pathlib import Path

import pytest

from docs.model_reference import PAGE, reference
from recsys_core.registry import MODELS
from recsys_core.workspace.studies import find_study, plan_study
from tests.logs import planted_items, planted_log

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


def test_the_examples_on_your_own_files_run(cli, workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    planted_log().to_csv("orders.csv", index=False)
    planted_items().to_csv("products.csv", index=False)
    planted_items().to_excel("products.xlsx", index=False)

    def run(page, block=0):
        for line in blocks(page, "sh")[block].splitlines():
            if words := shlex.split(line, comments=True):
                cli(*words[1:])

    run("data.md")
    workspace.remove_dataset("shop")
    run("../README.md", 1)
    workspace.run("shop/ease").recommend()[["user", "item", "rank"]].to_csv("lists.csv", index=False)
    planted_items()[["item"]].assign(x=range(120), y=1).to_parquet("vectors.parquet")
    run("outside-models.md")
    assert workspace.run("shop/production").evaluate()["ndcg"] == workspace.run("shop/ease").evaluate()["ndcg"]


def test_the_example_model_is_a_full_member(planted, workspace, cli, monkeypatch):
    names = {}
    exec(blocks("architecture.md", "python")[0], names)
    monkeypatch.setitem(MODELS, "together", names["Together"])
    run = workspace.run(cli("train", "planted", "together", "--tune", 2, "--json")["run"])
    assert run.explain("Jazz-fan0", "Jazz-29").kind == "exact"
    assert run.what_if(add=["Folk-0"], k=1)["item"][0].startswith("Folk")
    assert len(run.map().items) == 120


@pytest.mark.parametrize(("page", "runs"), [("tuning-and-studies.md", 12), ("tour.md", 5)])
def test_the_example_study_plans(planted, write, page, runs):
    study = find_study(write(blocks(page, "toml")[0], "study.toml"))
    assert len(plan_study(planted, study)) == runs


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
