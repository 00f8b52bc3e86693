"""Each peer's fit, and the settings to search. A fit yields all scores, with the settings that lead to them."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

Fits = Iterator[tuple[np.ndarray, dict[str, Any]]]
_CHECK_EVERY = 5


def implicit_fit(name: str, pairs: sparse.csr_matrix, settings: dict[str, Any]) -> Fits:
    from implicit.cpu import als, bpr

    model = {"ials": als.AlternatingLeastSquares, "bpr": bpr.BayesianPersonalizedRanking}[name](
        **settings, random_state=0
    )
    model.fit(pairs, show_progress=False)
    yield model.user_factors @ model.item_factors.T, settings


def irspack_fit(name: str, pairs: sparse.csr_matrix, settings: dict[str, Any]) -> Fits:
    import irspack

    yield getattr(irspack, name)(pairs, **settings).learn().get_score(np.arange(pairs.shape[0])), settings


def cornac_fit(name: str, pairs: sparse.csr_matrix, settings: dict[str, Any]) -> Fits:
    import cornac

    (n_users, n_items), entries = pairs.shape, pairs.tocoo()
    ids = ({n: n for n in range(size)} for size in pairs.shape)
    data = cornac.data.Dataset(n_users, n_items, *ids, (entries.row, entries.col, entries.data), seed=0)
    model = getattr(cornac.models, name)(**settings, seed=0).fit(data)
    yield np.array([model.score(user) for user in range(n_users)]), settings


def recbole_fit(name: str, pairs: sparse.csr_matrix, settings: dict[str, Any]) -> Fits:
    """Yields every few epochs, so that the search also picks their number."""
    import torch
    from recbole.config import Config
    from recbole.data import create_dataset, data_preparation
    from recbole.data.interaction import Interaction
    from recbole.utils import get_model, get_trainer, init_seed

    Path("pairs").mkdir(exist_ok=True)
    table = pd.DataFrame(dict(zip(("user_id:token", "item_id:token"), pairs.nonzero(), strict=True)))
    # RecBole insists on three parts. Only the first is used.
    for part, rows in (("train", table), ("valid", table[:1]), ("test", table[:1])):
        rows.to_csv(f"pairs/pairs.{part}.inter", sep="\t", index=False)
    files = {"data_path": ".", "benchmark_filename": ["train", "valid", "test"]}
    config = Config(name, "pairs", config_dict=files | settings)
    init_seed(0, True)
    dataset = create_dataset(config)
    batches = data_preparation(config, dataset)[0]
    model = get_model(name)(config, batches.dataset)
    trainer = get_trainer(config["MODEL_TYPE"], name)(config, model)
    users, items = (dataset.field2id_token[field][1:].astype(int) for field in ("user_id", "item_id"))
    rows, columns = torch.arange(1, len(users) + 1), torch.arange(1, len(items) + 1)

    def scores_of(block: Any) -> Any:
        if name != "NeuMF":
            return model.full_sort_predict(Interaction({"user_id": block})).view(len(block), -1)[:, 1:]
        user, item = torch.cartesian_prod(block, columns).T
        return model.predict(Interaction({"user_id": user, "item_id": item})).view(len(block), -1)

    for epoch in range(1, settings["epochs"] + 1):
        trainer._train_epoch(batches, epoch)
        if epoch % _CHECK_EVERY == 0:
            model.eval()
            scores = np.full(pairs.shape, -np.inf)
            with torch.no_grad():
                scores[np.ix_(users, items)] = torch.cat([scores_of(block) for block in rows.split(16)]).numpy()
            yield scores, settings | {"epochs": epoch}


ADAPTERS: dict[tuple[str, str], tuple[Callable[..., Fits], dict[str, list[Any]]]] = {
    ("implicit", "ials"): (
        partial(implicit_fit, "ials"),
        {"factors": [32, 64, 128], "regularization": [10, 20, 30, 50], "alpha": [1.0, 2.0, 3.0, 6.0]},
    ),
    ("irspack", "ials"): (
        partial(irspack_fit, "IALSRecommender"),
        {"n_components": [32, 64, 128], "reg": [0.003, 0.01, 0.02, 0.04], "alpha0": [0.1, 0.3, 1.0]},
    ),
    ("irspack", "ease"): (partial(irspack_fit, "DenseSLIMRecommender"), {"reg": [100, 200, 300, 500, 700, 1000]}),
    ("implicit", "bpr"): (
        partial(implicit_fit, "bpr"),
        {"factors": [64], "learning_rate": [0.003, 0.01], "regularization": [0.01, 0.03], "iterations": [100, 300]},
    ),
    ("cornac", "bpr"): (
        partial(cornac_fit, "BPR"),
        {"k": [64], "learning_rate": [0.01, 0.03], "lambda_reg": [0.01, 0.02], "max_iter": [150, 300]},
    ),
    ("cornac", "mult-vae"): (
        partial(cornac_fit, "VAECF"),
        {"k": [64], "autoencoder_structure": [[256]], "beta": [0.2, 1.0], "n_epochs": [60, 150]},
    ),
    ("recbole", "mult-vae"): (
        partial(recbole_fit, "MultiVAE"),
        {"train_batch_size": [256], "total_anneal_steps": [200], "anneal_cap": [0.2, 0.6], "epochs": [150]},
    ),
    ("recbole", "neumf"): (partial(recbole_fit, "NeuMF"), {"weight_decay": [0, 1e-5], "epochs": [30]}),
    ("recbole", "lightgcn"): (
        partial(recbole_fit, "LightGCN"),
        {"train_batch_size": [16384], "learning_rate": [0.02], "reg_weight": [1e-4], "n_layers": [3], "epochs": [120]},
    ),
}
