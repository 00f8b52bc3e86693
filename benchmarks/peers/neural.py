"""Adapters for RecBole and RecTools. With the setting `timed_batches` they stop after so many, to be extrapolated."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.peers.log import Fit, Fitted, K, Log


@dataclass
class BatchClock:
    timed: int | None
    seconds: float = 0

    def first(self, batches: Iterable[Any]) -> Iterator[Any]:
        """Only the timed batches, or else all. What an epoch does once stays off this clock."""
        for batch in islice(batches, self.timed):
            started = time.perf_counter()
            yield batch
            self.seconds += time.perf_counter() - started

    def extrapolated(self, batches: float) -> float | None:
        return self.seconds * batches / self.timed if self.timed else None


def top_of_scores(log: Log, score: Callable[[np.ndarray], np.ndarray], users: np.ndarray) -> np.ndarray:
    import torch

    lists = []
    for block in np.array_split(users, len(users) * log.pairs.shape[1] // 4_000_000 + 1):
        scores = score(block)
        scores[log.pairs[block].nonzero()] = -np.inf
        lists.append(torch.from_numpy(scores).topk(K).indices.numpy())
    return np.concatenate(lists)


def recbole(log: Log, name: str) -> Fit:
    import torch
    from recbole.config import Config
    from recbole.data import create_dataset, data_preparation
    from recbole.data.interaction import Interaction
    from recbole.utils import get_model, get_trainer, init_seed

    kind = {"mult-vae": "MultiVAE", "neumf": "NeuMF", "lightgcn": "LightGCN", "sgl": "SGL"}[name]
    Path("pairs").mkdir(exist_ok=True)
    table = pd.DataFrame(dict(zip(("user_id:token", "item_id:token"), log.pairs.nonzero(), strict=True)))
    # RecBole insists on three parts. Only the first is used.
    for part, rows in (("train", table), ("valid", table[:1]), ("test", table[:1])):
        rows.to_csv(f"pairs/pairs.{part}.inter", sep="\t", index=False)
    files = {"data_path": ".", "benchmark_filename": ["train", "valid", "test"]}

    @torch.no_grad()
    def score(model: Any, user_codes: Any, item_codes: Any, users: np.ndarray) -> np.ndarray:
        if name != "neumf":
            scores = model.full_sort_predict(Interaction({"user_id": user_codes[users]}))
            return scores.view(len(users), -1)[:, item_codes].numpy()
        rows = [{"user_id": user.expand(len(item_codes)), "item_id": item_codes} for user in user_codes[users]]
        return torch.stack([model.predict(Interaction(row)) for row in rows]).numpy()

    def fit(settings: dict[str, Any]) -> Fitted:
        config = Config(kind, "pairs", config_dict=files | settings)
        init_seed(0, True)
        dataset = create_dataset(config)
        batches, clock = data_preparation(config, dataset)[0], BatchClock(settings.get("timed_batches"))
        model = get_model(kind)(config, batches.dataset)
        trainer, started = get_trainer(config["MODEL_TYPE"], kind)(config, model), time.perf_counter()
        for epoch in range(1 if clock.timed else settings["epochs"]):
            trainer._train_epoch(clock.first(batches), epoch)
        seconds = clock.extrapolated(len(batches) * settings["epochs"]) or time.perf_counter() - started
        users, items = (np.argsort(dataset.field2id_token[name][1:].astype(int)) + 1 for name in ("user_id", "item_id"))
        scorer = partial(score, model.eval(), torch.from_numpy(users), torch.from_numpy(items))
        return Fitted(partial(top_of_scores, log, scorer), seconds=seconds)

    return fit


def rectools(log: Log, name: str) -> Fit:
    from pytorch_lightning import Trainer
    from pytorch_lightning.callbacks import Timer
    from rectools.dataset import Dataset
    from rectools.models import SASRecModel

    times = pd.to_datetime(np.arange(len(log.user)), unit="s")
    dataset = Dataset.construct(
        pd.DataFrame({"user_id": log.user, "item_id": log.item, "weight": 1, "datetime": times})
    )

    def fit(settings: dict[str, Any]) -> Fitted:
        settings = dict(settings)
        timed, epochs = settings.pop("timed_batches", None), settings["epochs"]
        quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
        trainer = Trainer(
            callbacks=[Timer()], max_epochs=epochs, max_steps=timed or -1, enable_model_summary=False, **quiet
        )
        model = SASRecModel(**settings, get_trainer_func=lambda: trainer).fit(dataset)
        timer = next(one for one in model.fit_trainer.callbacks if isinstance(one, Timer))
        batches = epochs * log.pairs.shape[0] / settings["batch_size"]

        def recommend(users: np.ndarray) -> np.ndarray:
            found = model.recommend(users, dataset, K, filter_viewed=True, on_unsupported_targets="ignore")
            return (
                found.pivot(index="user_id", columns="rank", values="item_id").reindex(users).fillna(-1).to_numpy(int)
            )

        return Fitted(recommend, seconds=timer.time_elapsed() * batches / timed if timed else None)

    return fit
