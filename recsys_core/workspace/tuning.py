"""Search a model's settings on validation data. The test part plays no role until the best settings are fitted."""

import time
from pathlib import Path
from typing import Any

from recsys_core.datasets.dataset import Dataset
from recsys_core.errors import TailscopeError
from recsys_core.evaluation.buckets import TAIL_EDGE
from recsys_core.evaluation.scoring import validator
from recsys_core.evaluation.tradeoff import recall_measure
from recsys_core.models.base import Model
from recsys_core.models.settings import SettingInfo
from recsys_core.progress import Point, Progress, Update
from recsys_core.training.context import Context
from recsys_core.workspace.fitting import fit_run, obstacle
from recsys_core.workspace.run_files import INFO_FILE, RunInfo, Trial, Tuning, best_trial
from recsys_core.workspace.storage import write_record

SEARCH_STAGE = "Search"


class _OutOfTime(Exception):
    pass


def search_space(model: Model) -> list[SettingInfo]:
    """The settings that have a search range, and that the user has not set."""
    fixed, values, settings = model.requested.held(), model.requested.model_dump(), model.settings_class
    return [
        info for info in settings.describe() if info.search and info.name not in fixed and settings.offer(info, values)
    ]


def check_tunable(dataset: Dataset, model: Model) -> None:
    if not search_space(model):
        raise TailscopeError("This model has no setting left to search.")
    if not len(dataset.validation.evaluated_users):
        raise TailscopeError(f"No user of {dataset.name} has a history and a validation item, so nothing can be tuned.")


def make_run(dataset: Dataset, model: Model, info: RunInfo, folder: Path, progress: Progress) -> RunInfo:
    """The whole training job, wherever it runs."""
    info = (tune_run if info.tuning else fit_run)(dataset, model, info, folder, progress)
    write_record(folder / INFO_FILE, info)
    return info


def tune_run(dataset: Dataset, model: Model, info: RunInfo, folder: Path, progress: Progress) -> RunInfo:
    """Like `fit_run`, with the settings that a search finds."""
    assert info.tuning
    check_tunable(dataset, model)
    started = time.perf_counter()
    trials = search(dataset, model, info.tuning, info.seed, progress)
    best = type(model)(**model.requested.held() | best_trial(trials).settings)
    info = fit_run(dataset, best, info.model_copy(update={"trials": trials}), folder, progress)
    return info.model_copy(update={"seconds": time.perf_counter() - started})


def search(dataset: Dataset, model: Model, tuning: Tuning, seed: int, progress: Progress) -> list[Trial]:
    """The first trial is the model as given, so the best is never worse than that on validation."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    stage, space = dataset.validation, search_space(model)
    validate = validator(stage, TAIL_EDGE if tuning.target == "tail" else None)
    recalls = recall_measure(stage)
    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=6),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=5),
    )
    deadline = time.monotonic() + 60 * tuning.minutes if tuning.minutes else float("inf")
    trials: list[Trial] = []

    def attempt(candidate: Model, asked: optuna.Trial | None) -> Trial:
        scores: list[float] = []

        def report(update: Update) -> None:
            if asked and time.monotonic() > deadline:
                raise _OutOfTime
            share = (len(trials) + (update.share or 0)) / tuning.trials
            progress(Update(f"Trial {len(trials) + 1} of {tuning.trials}: {update.message}", share))

        def validate_or_prune(fitted: Model) -> float:
            scores.append(validate(fitted))
            if asked:
                asked.report(max(scores), len(scores))
                if asked.should_prune():
                    raise optuna.TrialPruned
            return scores[-1]

        def values() -> dict[str, Any]:
            return {
                name: getattr(candidate.settings, name) for name in (*(info.name for info in space), *model.validated)
            }

        try:
            report(Update("starting"))
            candidate.fit(stage.history, Context(seed, report, validate_or_prune, recalls))
            return Trial(settings=values(), state="complete", value=validate(candidate))
        except optuna.TrialPruned:
            return Trial(settings=values(), state="pruned", value=max(scores))
        except TailscopeError:
            if asked is None:
                raise
            return Trial(settings=values(), state="failed")

    def record(trial: Trial) -> None:
        trials.append(trial)
        point = Point(len(trials), None, trial.value, SEARCH_STAGE) if trial.state == "complete" else None
        progress(Update(f"Trial {len(trials)} of {tuning.trials}: {trial.state}", len(trials) / tuning.trials, point))

    ranges = {info.name: _distribution(info) for info in space}
    record(attempt(model, None))
    start = {
        info.name: info.kind(min(max(trials[0].settings[info.name], info.search[0]), info.search[1])) for info in space
    }
    study.add_trial(optuna.create_trial(params=start, distributions=ranges, value=trials[0].value))
    states = optuna.trial.TrialState
    while len(trials) < tuning.trials:
        asked = study.ask(ranges)
        candidate = type(model)(**model.requested.held() | asked.params)
        try:
            trial = (
                Trial(settings=asked.params, state="failed")
                if obstacle(dataset, candidate)
                else attempt(candidate, asked)
            )
        except _OutOfTime:
            break
        state = {"complete": states.COMPLETE, "pruned": states.PRUNED, "failed": states.FAIL}[trial.state]
        study.tell(asked, trial.value if trial.state == "complete" else None, state)
        record(trial)
    return trials


def _distribution(info: SettingInfo) -> Any:
    from optuna import distributions

    kind = distributions.IntDistribution if info.kind is int else distributions.FloatDistribution
    return kind(info.kind(info.search[0]), info.kind(info.search[1]), log=True)
