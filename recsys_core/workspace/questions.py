"""What the scorer answers at once, outside the queue. Each answer has a type, and travels as JSON."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd
from pydantic import TypeAdapter

from recsys_core.workspace.augmenting import AugmentationPreview, preview_augmentation
from recsys_core.workspace.explaining import Contribution, Explanation, flow
from recsys_core.workspace.prototypes import Prototype
from recsys_core.workspace.run import Run
from recsys_core.workspace.what_if import Removal, WhyNot
from recsys_core.workspace.workspace import Workspace


class Question(NamedTuple):
    answer: Callable[..., Any]
    """Takes a run or a dataset, and then the question's arguments."""
    kind: Any

    def to_json(self, answer: Any) -> Any:
        if self.kind is pd.DataFrame:
            return answer.astype(object).where(answer.notna(), None).to_dict("list")
        return TypeAdapter(self.kind).dump_python(answer)

    def from_json(self, answer: Any) -> Any:
        return pd.DataFrame(answer) if self.kind is pd.DataFrame else TypeAdapter(self.kind).validate_python(answer)


QUESTIONS = {
    "explain": Question(Run.explain, Explanation),
    "flow": Question(flow, list[tuple[Contribution, Contribution]]),
    "why_not": Question(Run.why_not, WhyNot),
    "what_if": Question(Run.what_if, pd.DataFrame),
    "smallest_removal": Question(Run.smallest_removal, Removal),
    "approximation": Question(lambda run: run.model().approximation, str),
    "diversity_curves": Question(Run.diversity_curves, pd.DataFrame),
    "diversified_list": Question(Run.diversified_list, pd.DataFrame),
    "explore": Question(Run.explore, pd.DataFrame),
    "search": Question(Run.search, pd.DataFrame),
    "prototype": Question(Run.prototype, Prototype),
    "augment": Question(preview_augmentation, AugmentationPreview),
}


def answer(workspace: Workspace, name: str, run: str | None, dataset: str, arguments: dict[str, Any]) -> Any:
    question, subject = QUESTIONS[name], workspace.run(run) if run else workspace.dataset(dataset)
    return question.to_json(question.answer(subject, **arguments))
