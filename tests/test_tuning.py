import pandas as pd
import pytest

from recsys_core import Model, Settings, TailscopeError, Tuning, setting
from tests.logs import frame, planted_log


def test_a_search_starts_from_the_defaults_and_fits_the_best(planted, cli, workspace):
    result = cli("train", "planted", "ials", "--tune", 8, "--set", "width=4", "--json")
    trials, default = result["trials"], workspace.train(planted, "ials", width=4, refit=False)
    best = max(trials, key=lambda trial: trial["value"])
    assert (len(trials), trials[0]["value"]) == (8, default.info.validation_ndcg)
    assert result["settings"] == default.info.settings | best["settings"] | {"refit": True}
    run = workspace.run("planted/ials (width=4, tuned)")
    assert run.info.validation_ndcg == best["value"] > trials[0]["value"]
    assert "rose from" in cli("train", "planted", "ials", "--tune", 8, "--set", "width=4")


def test_a_setting_given_at_its_default_is_not_searched(planted, workspace):
    held, free = (workspace.train(planted, "ials", tune=4, **given) for given in ({"width": 64}, {}))
    assert (held.label, held.info.settings["width"]) == ("ials (width=64, tuned)", 64)
    assert not any("width" in trial.settings for trial in held.info.trials)
    assert len({trial.settings["width"] for trial in free.info.trials}) > 1


def test_a_search_never_sees_the_test_part(add, workspace):
    tests = [frame(("Jazz-fan0", "Folk-1")), frame(("Metal-fan1", "Metal-29"), ("new", "newer"))]
    first, second = (workspace.train(add(planted_log(60), test=test), "ease", tune=4) for test in tests)
    assert first.info.trials == second.info.trials
    pd.testing.assert_frame_equal(first.recommend(), second.recommend())


class LeanSettings(Settings):
    power: float = setting(1.0, "Below 1 it favours rare items.", (0, 10), (0.1, 10))


class Lean(Model):
    settings_class = LeanSettings

    def learn(self, data, context):
        if self.settings.power > 5:
            raise TailscopeError("Training diverged.")
        for _ in range(10):
            if context.validate:
                context.validate(self)

    def score(self, users):
        return (self.settings.power - 0.999) * self.data.popularity


def test_the_target_steers_the_search_and_bad_trials_end_early(planted, workspace):
    overall, tail = (
        workspace.train(planted, Lean(), tune=Tuning(trials=25, target=target)) for target in ("overall", "tail")
    )
    assert tail.info.settings["power"] < 1 <= overall.info.settings["power"]
    assert {trial.state for trial in overall.info.trials} == {"complete", "pruned", "failed"}
    assert tail.label == "Lean (tuned for the tail)"


def test_a_time_limit_keeps_what_was_found(planted, workspace):
    assert len(workspace.train(planted, "ease", tune=Tuning(trials=50, minutes=1e-9)).info.trials) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("popularity --tune 3", "no setting left"),
        ("ease --tune 0", "trials cannot be 0"),
        ("ease --tune 2 --tune-for fun", "target cannot be"),
    ],
)
def test_what_cannot_be_tuned_is_refused(arguments, cause, planted, cli):
    assert cause in cli("train", "planted", *arguments.split(), status=2)
