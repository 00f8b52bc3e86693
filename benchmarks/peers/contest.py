"""One library's turn, in its own environment. It reads task.json and log.npz here, and writes result.json."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from statistics import median
from typing import Any

import numpy as np

from benchmarks.peers.log import Fit, Log

Values = dict[str, Any]
_REPEAT_SECONDS = 2
_SOME_USERS = 4_000
_NEAR_THE_BEST = 0.01


def attempt(log: Log, fit: Fit, settings: Values, most_users: int | None = None) -> Values:
    started, n_users = time.perf_counter(), log.pairs.shape[0]
    fitted = fit(settings)
    fit_seconds = time.perf_counter() - started if fitted.seconds is None else fitted.seconds
    is_partial = "timed_batches" in settings
    users = np.linspace(0, n_users - 1, min(n_users, 200 if is_partial else most_users or n_users)).astype(int)
    started = time.perf_counter()
    lists = fitted.recommend(users)
    result = {"fit": fit_seconds, "rank": (time.perf_counter() - started) * n_users / len(users)}
    if is_partial:
        return result
    return result | log.accuracy(users, lists) | ({"rmse": log.rating_error(fitted.predict)} if fitted.predict else {})


def timed(log: Log, fit: Fit, settings: Values) -> Values:
    """Short jobs are repeated, for their median."""
    results, deadline = [], time.perf_counter() + _REPEAT_SECONDS
    while time.perf_counter() < deadline:
        results.append(attempt(log, fit, settings))
    return {name: median(result[name] for result in results) for name in results[0]}


def choose(quality: Callable[[Values], float], grid: dict[str, list[Any]], goal: float | None) -> Values:
    """The cheapest settings that reach the goal, which by default is within 1% of the best.

    The grid's first entry sets the cost, dearest first. Each other is searched in turn, and again for each cheaper one.
    """
    (cost, ladder), *others = grid.items()

    def improved(settings: Values, enough: float) -> Values:
        for name, values in others:
            if quality(settings) < enough:
                settings = max((settings | {name: value} for value in values), key=quality)
        return settings

    best = improved({name: values[0] for name, values in grid.items()}, goal or np.inf)
    goal = goal or quality(best) - abs(quality(best)) * _NEAR_THE_BEST
    for rung in ladder[1:]:
        cheaper = improved(best | {cost: rung}, goal)
        if quality(cheaper) >= min(goal, quality(best)):
            best = cheaper
        elif quality(best) >= goal:
            break
    return best


def main() -> None:
    task, log = json.loads(Path("task.json").read_text()), Log(**np.load("log.npz"))
    fit = resolve_name(task["adapter"])(log, task["model"])
    qualities: dict[str, float] = {}

    def quality(settings: Values) -> float:
        if (key := json.dumps(settings)) not in qualities:
            result = attempt(log, fit, settings, _SOME_USERS)
            qualities[key] = -result["rmse"] if "rmse" in result else result["ndcg"]
            print(f"{key}: {qualities[key]:.4f} in {result['fit']:.2f} s", file=sys.stderr)
        return qualities[key]

    if "grid" in task:
        chosen = [choose(quality, task["grid"], goal) for goal in task["goals"]]
        answer: Any = [{"settings": settings, "validation": round(quality(settings), 4)} for settings in chosen]
    else:
        answer = timed(log, fit, task["settings"])
    Path("result.json").write_text(json.dumps(answer))


if __name__ == "__main__":
    main()
