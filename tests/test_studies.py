import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from recsys_core import TailscopeError
from recsys_core.embeddings.agreement import jaccard_agreement
from recsys_core.evaluation.scoring import ranks_among_sampled
from recsys_core.ranking.scorers import FunctionScorer
from recsys_core.workspace import studies
from recsys_core.workspace.findings import gain_summary
from recsys_core.workspace.study_results import FULL, SAMPLED
from tests.logs import frame, planted_log

WIDTHS = """
title = "Widths"
seeds = [0, 1]
series = [{ model = "ials" }, { model = "bpr" }]
base.epochs = 3
vary.width = [2, 8]
"""


def test_a_study_resumes_reuses_runs_and_keeps_seeds_apart(planted, workspace, cli, write):
    path = write(WIDTHS, "widths.toml")

    def stop_at_bpr(update):
        if update.message.startswith("bpr"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        studies.run_study(workspace, planted, studies.find_study(path), stop_at_bpr)
    before = [run.info for run in workspace.runs()]
    result = cli("study", "planted", path, "--json")
    assert (len(before), len(result["runs"])) == (1, 8)
    assert [run.info for run in workspace.runs()][:1] == before
    row = result["results"][2]
    seeds = [
        workspace.train(planted, "ials", seed, epochs=3, width=8, refit=False).evaluate()["ndcg"] for seed in (0, 1)
    ]
    assert (row["series"], row["level"]) == ("ials", "8")
    assert [row["least"], row["value"], row["most"]] == pytest.approx([min(seeds), np.mean(seeds), max(seeds)])
    assert row["low"] < row["value"] < row["high"]
    assert [study.title for study in studies.saved_studies(workspace)] == ["Widths"]


@pytest.mark.parametrize("name", studies.ready_made())
def test_every_ready_made_study_plans_distinct_runs(name, planted, add):
    study = studies.find_study(name)
    cells = studies.plan_study(planted, study)
    assert len({(cell.level, cell.plan.id) for cell in cells}) == len(cells) > 3
    assert len(studies.plan_study(add(planted_log(20)), study)) == len(cells) - (
        name in ("cml-ablation", "sequence-recipes")
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("title = ", "Cannot read the study"),
        (WIDTHS + "colour = 1", "no study field called 'colour'"),
        (WIDTHS.replace("width = [2", "width = [0"), "width cannot be 0"),
    ],
)
def test_a_bad_study_is_refused_before_any_training(content, cause, planted, workspace, write):
    with pytest.raises(TailscopeError, match=cause):
        studies.run_study(workspace, planted, studies.find_study(write(content, "bad.toml")))
    assert workspace.runs() == []


def test_sampled_negatives_flatter_and_a_constant_model_stays_at_chance(cli, add):
    rng = np.random.default_rng(0)
    dataset = add(frame(*[(user, rng.integers(600)) for user in range(1500) for _ in range(6)]))
    ranks = ranks_among_sampled(dataset.test, FunctionScorer(lambda users: np.zeros((len(users), 600))))
    assert (ranks <= 10).mean() == pytest.approx(0.1, abs=0.04)
    assert ranks.max() <= 100
    values = {
        (row["series"], row["level"]): row["value"]
        for row in cli("study", dataset.name, "sampled-negatives", "--json")["results"]
    }
    assert values["ease", SAMPLED] > 3 * values["ease", FULL]


def test_agreement_with_jaccard(planted, cli, write):
    group = np.arange(44) // 11
    sets = sparse.csr_array(np.eye(4)[group])
    assert jaccard_agreement(sets, np.eye(4, dtype=np.float32)[group])[1].tolist() == [1] * 44
    assert jaccard_agreement(sets, np.eye(4, dtype=np.float32)[np.arange(44) % 4])[1].mean() < 0.3
    study = write('title = "Near"\nmeasure = "similarity"\nseries = [{ model = "ials" }]', "near.toml")
    rows = cli("study", "planted", study, "--json")["results"]
    assert [row["level"].split()[0] for row in rows] == ["Items"] * 3 + ["Users"] * 3
    assert all(row["value"] > 0.3 for row in rows)


def test_the_summary_of_gains_names_each_group_of_winners_once():
    verdicts = {"Overall": ("worse", "worse"), "9+": ("worse", "worse"), "5–8": ("better", ""), "1–4": ("better", "")}
    rows = [(bucket, *cell) for bucket, pair in verdicts.items() for cell in zip("ab", pair, (-0.1, -0.2), strict=True)]
    assert gain_summary(pd.DataFrame(rows, columns=["bucket", "run", "verdict", "gain"])) == (
        "Overall, the best against the backbone is “a”, at -10.0%. Clearly better in the buckets 5–8 and 1–4: a. "
        "Clearly worse overall and in the bucket 9+: all of them."
    )
