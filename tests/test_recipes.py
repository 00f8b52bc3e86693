import numpy as np
import pytest
import torch
from scipy import sparse

from recsys_core import Comparison, Context, TailscopeError
from recsys_core.embeddings import geometry
from recsys_core.models.sasrec_network import SasRecNetwork
from recsys_core.registry import MODELS
from recsys_core.self_supervision.controls import BACKBONES, COMPOSERS, NO_AUGMENTATION, NO_SSL
from recsys_core.self_supervision.parts import TASKS, tasks_for
from recsys_core.self_supervision.recipe import Recipe, disturbed
from recsys_core.training.losses import jensen_shannon, uniformity
from recsys_core.workspace import spaces, studies, survey
from recsys_core.workspace.gains import gains
from tests.logs import planted_items, planted_log

SHORT = {"steps": 5, "width": 8}
POINTS = [(backbone, task) for backbone in BACKBONES for task in tasks_for(backbone)]


@pytest.fixture(scope="module")
def data(trained):
    history = trained.dataset("planted").test.history
    return history.subset(history.user % 8 == 0)


def learnt(model, data, **settings):
    if getattr(model(**settings).settings, "scheme", "") == "pretrain":
        settings["pretrain_steps"] = 2
    return model(**SHORT | settings).fit(data).item_vectors.tobytes()


@pytest.mark.parametrize("name", [name for name, model in MODELS.items() if issubclass(model, Recipe)])
def test_an_ssl_weight_of_zero_gives_the_backbone(name, data):
    settings = MODELS[name]().settings
    shared = {"own_vector": settings.own_vector} if settings.backbone == "graph" else {}
    bare = learnt(BACKBONES[settings.backbone], data, **shared)
    assert learnt(MODELS[name], data, ssl_weight=0) == bare != learnt(MODELS[name], data)


@pytest.mark.parametrize(("backbone", "task"), POINTS)
def test_every_offered_option_of_a_task_changes_what_is_learnt(backbone, task, data):
    info, augmentations = TASKS[task], TASKS[task].augmentations(backbone)
    base = {"task": task, "augmentation": augmentations[-1], "scheme": info.schemes[backbone][0]}
    every = task in ("node-contrast", "sequence-contrast") or info.only
    options = [{"augmentation": name} for name in (augmentations[:-1] if every else augmentations[:1])]
    options += [{"scheme": scheme} for scheme in info.schemes[backbone][1:]]
    options += [{"strength": 0.7}] * (base["augmentation"] != "none") + [{"uniformity": 1}] * (task == "align-uniform")
    options += [
        {"head": "linear"},
        {"head": "mlp"},
        {"ssl_loss": "jensen-shannon"},
        {"temperature": 1},
    ] * info.contrasts
    options += [{"ssl_weight": 0}, {}]
    assert len({learnt(COMPOSERS[backbone], data, **base | option) for option in options}) == len(options)


@pytest.mark.parametrize(
    ("model", "settings", "reason"),
    [
        ("graph-ssl", {"augmentation": "crop"}, "crop changes a sequence, which this backbone does not read"),
        ("graph-ssl", {"augmentation": "shuffling"}, "needs two views that both stand for the original"),
        ("graph-ssl", {"task": "sequence-contrast"}, "A graph backbone has no task"),
        ("sgl", {"scheme": "integrated"}, "cannot rank items by itself"),
        ("bert4rec", {"augmentation": "reorder"}, "needs an augmentation that hides part of the input"),
        ("directau", {"head": "mlp"}, "head would have no effect"),
    ],
)
def test_a_senseless_combination_is_not_offered_and_is_refused_with_the_reason(model, settings, reason, trained):
    study = studies.Study.parse({"title": "Bad", "series": [{"model": model, "settings": settings}]})
    with pytest.raises(TailscopeError, match=reason):
        studies.plan_study(trained.dataset("planted"), study)
    ((name, value),), declared = settings.items(), MODELS[model].settings_class
    offered = declared.offer(next(info for info in declared.describe() if info.name == name), declared().model_dump())
    assert offered is None or value not in offered.choices


def test_a_recipe_on_attributes_says_so(add, workspace):
    with pytest.raises(TailscopeError, match="It needs item titles"):
        workspace.train(add(planted_log(20)), "s3rec")


def test_losses_and_geometry_on_cases_worked_by_hand():
    assert jensen_shannon(torch.zeros(3), torch.zeros(3)).item() == pytest.approx(2 * np.log(2))
    assert (uniformity(torch.eye(6)).item(), geometry.uniformity(np.eye(6))) == pytest.approx((-4, -4))
    assert geometry.uniformity(np.ones((5, 3))) == pytest.approx(0, abs=1e-5)
    users, items = np.array([[2.0, 0], [0, 1]]), np.array([[1.0, 0], [0, -3]])
    assert geometry.alignment(users, items, sparse.csr_array(np.eye(2))) == pytest.approx((0 + 4) / 2)


def test_a_causal_state_ignores_what_follows_and_a_filled_in_one_does_not():
    network = SasRecNetwork(np.ones(9), MODELS["sasrec"](width=8).settings)
    sequences = [np.array([1, 2, 3]), np.array([1, 2, 4]), np.array([1, 9, 3])]
    causal, both_ways = (network.states(sequences, causal=causal)[::3] for causal in (True, False))
    torch.testing.assert_close(causal, causal[[0, 0, 0]])
    assert len(both_ways.unique(dim=0)) == 3
    torch.testing.assert_close(network.states(sequences, wanted=np.array([7, 2])), network.states(sequences)[[7, 2]])


def test_thinning_and_false_events(trained):
    data = trained.dataset("planted").test.history
    thinned = disturbed(data, 0.5, 0, np.random.default_rng(0))
    assert thinned.activity.min() > 0
    assert len(thinned.item) / len(data.item) == pytest.approx(0.55, abs=0.04)
    assert (disturbed(data, 0, 0.3, np.random.default_rng(0)).item != data.item).mean() == pytest.approx(0.3, abs=0.04)
    assert MODELS["graph-ssl"](thinning=0.5, **SHORT).fit(data, Context()).data is data


def test_the_controls_get_the_recipes_data_and_stopping_rule(trained):
    study = studies.find_study("graph-thinning").model_copy(update={"base": {"steps": 7, "temperature": 1}})
    plans = {(cell.level, cell.series): cell.plan for cell in studies.plan_study(trained.dataset("planted"), study)}
    assert (plans[0, NO_SSL].model, plans[0, NO_SSL].changed) == ("lightgcn", {"refit": False, "steps": 7})
    assert plans[0.4, NO_SSL].changed == {"refit": False, "steps": 7, "thinning": 0.4, "ssl_weight": 0}
    assert plans[0.4, NO_AUGMENTATION].changed == plans[0.4, "noise"].changed | {"augmentation": "none"}


def test_gains_average_the_seeds_and_the_survey_reads_them(planted, workspace, monkeypatch):
    ready = studies.ready_made()
    study = ready["graph-augmentations"].model_copy(update={"base": {"steps": 12, "width": 8, "contrast_size": 64}})
    monkeypatch.setattr(studies, "ready_made", lambda: ready | {"graph-augmentations": study})
    assert {verdict for _, verdict, _ in survey.check_survey(planted, [])} == {survey.NOT_RUN}
    done = studies.run_study(workspace, planted, studies.with_one_more_seed(study))
    assert studies.with_stored_seeds(planted, study, {run.id for _, run in done}).seeds == [0, 1]
    row = gains(done, Comparison([run for _, run in done]).overall).set_index("run").loc["noise"]
    noise, bare = (
        np.mean([run.evaluate()["ndcg"] for cell, run in done if cell.series == name]) for name in ("noise", NO_SSL)
    )
    assert row["gain"] == pytest.approx(noise / bare - 1)
    first, second, third, *_ = survey.check_survey(planted, workspace.runs(planted))
    assert f"noise ({row['gain']:+.1%})" in first[2]
    assert (second[1], third[1]) == (survey.NOT_APPLICABLE, survey.NOT_RUN)


def test_contrast_spreads_the_space_and_the_curve_records_it(add, workspace):
    dataset = add(planted_log(80), items=planted_items())
    bare, spread = (workspace.train(dataset, "simgcl", ssl_weight=weight, refit=False, width=16) for weight in (0, 0.5))
    assert spaces.trace(spread)["uniformity"].iloc[-1] < spaces.trace(bare)["uniformity"].iloc[-1]
    assert spaces.trace(bare)["alignment"].iloc[-1] == pytest.approx(
        geometry.alignment(bare.vectors("user"), bare.vectors(), dataset.validation.history.matrix)
    )
    assert f"evenly spread is {spread.label}" in spaces.space_sentence(spaces.space_table([bare, spread]))
    assert spaces.circle_density(bare)[:-1].mean() == pytest.approx(1, abs=0.01)
