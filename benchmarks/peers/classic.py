"""Adapters for implicit, irspack, Cornac and gensim. The last two rank slowly, so they borrow implicit's top-k."""

import os
from copy import copy
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from implicit.cpu.topk import topk
from threadpoolctl import threadpool_limits

from benchmarks.peers.log import Fit, Fitted, K, Log
from benchmarks.peers.neural import BatchClock, top_of_scores

_RECENT = 20


def _prepare(name: str) -> None:
    """Off the clock. Implicit asks for one BLAS thread, since it has threads of its own; the others load torch late."""
    if name in ("ease", "mult-vae", "neumf"):
        import_module("torch")
    else:
        threadpool_limits(1, "blas")


def top_of_vectors(log: Log, user_vectors: np.ndarray, item_vectors: np.ndarray, users: np.ndarray) -> np.ndarray:
    return topk(item_vectors, user_vectors[users], K, filter_query_items=log.pairs[users])[0]


def implicit(log: Log, name: str) -> Fit:
    from implicit import nearest_neighbours
    from implicit.cpu import als, bpr

    _prepare(name)
    if name == "ranking":
        return lambda settings: Fitted(partial(top_of_vectors, log, *np.load(settings["vectors"]).values()), seconds=0)
    kind = {
        "ials": partial(als.AlternatingLeastSquares, random_state=0),
        "bpr": partial(bpr.BayesianPersonalizedRanking, random_state=0),
        "item-knn": nearest_neighbours.CosineRecommender,
    }[name]
    pairs = log.pairs.astype(float) if name == "item-knn" else log.pairs

    def fit(settings: dict[str, Any]) -> Fitted:
        model = kind(**settings)
        model.fit(pairs, show_progress=False)
        return Fitted(lambda users: model.recommend(users, pairs[users], K)[0])

    return fit


def irspack(log: Log, name: str) -> Fit:
    import irspack

    _prepare(name)

    if name == "item-knn":
        import_module("torch")
    kind = {"ials": "IALSRecommender", "ease": "DenseSLIMRecommender", "item-knn": "CosineKNNRecommender"}[name]

    def fit(settings: dict[str, Any]) -> Fitted:
        model = getattr(irspack, kind)(log.pairs, **settings).learn()
        if name == "ials":
            return Fitted(partial(top_of_vectors, log, model.get_user_embedding(), model.get_item_embedding()))
        return Fitted(partial(top_of_scores, log, model.get_score))

    return fit


def cornac(log: Log, name: str) -> Fit:
    """Without a seed, since a seed holds Cornac to one thread."""
    import cornac

    _prepare(name)

    ids = ({n: n for n in range(size)} for size in log.pairs.shape)
    ratings = log.rating if name == "funk-svd" else np.ones_like(log.rating)
    data = cornac.data.Dataset(*log.pairs.shape, *ids, (log.user.astype(int), log.item.astype(int), ratings), seed=0)
    kind = getattr(cornac.models, {"bpr": "BPR", "funk-svd": "MF", "mult-vae": "VAECF", "neumf": "NeuMF"}[name])

    def fit(settings: dict[str, Any]) -> Fitted:
        if name in ("mult-vae", "neumf"):
            return _cornac_network(log, kind, copy(data), dict(settings))
        model = kind(**settings, verbose=False).fit(data)
        users = np.column_stack([model.u_factors, np.ones_like(model.u_factors[:, 0])])
        items = np.column_stack([model.i_factors, model.i_biases])

        def predict(user: np.ndarray, item: np.ndarray) -> np.ndarray:
            return np.einsum("nd,nd->n", users[user], items[item]) + model.u_biases[user] + model.global_mean

        return Fitted(partial(top_of_vectors, log, users, items), predict if name == "funk-svd" else None)

    return fit


def _cornac_network(log: Log, kind: Any, data: Any, settings: dict[str, Any]) -> Fitted:
    clock, over_users = BatchClock(settings.pop("timed_batches", None)), "n_epochs" in settings
    length, batches = ("n_epochs", "user_iter") if over_users else ("num_epochs", "uir_iter")
    model, every_batch = kind(**settings | ({length: 1} if clock.timed else {}), verbose=False), getattr(data, batches)
    if clock.timed:
        setattr(data, batches, lambda *given, **named: clock.first(every_batch(*given, **named)))
    model.fit(data)
    seconds = clock.extrapolated(
        settings[length] * (data.num_users if over_users else len(log.user)) / model.batch_size
    )
    return Fitted(partial(top_of_scores, log, lambda users: np.array(list(map(model.score, users)))), seconds=seconds)


def gensim(log: Log, name: str) -> Fit:
    """It scores as our item2vec does: the mean of the latest items' vectors, times each context vector."""
    from gensim.models import Word2Vec
    from scipy import sparse

    _prepare(name)
    rng, ends = np.random.default_rng(0), np.cumsum(np.bincount(log.user))
    histories = [(items if log.is_ordered else rng.permutation(items)).tolist() for items in np.split(log.item, ends)]
    counted = (ends[log.user] - np.arange(len(log.user)) <= _RECENT) | ~log.is_ordered
    recent = sparse.csr_matrix((np.ones(counted.sum(), np.float32), (log.user[counted], log.item[counted])))
    recent.resize(log.pairs.shape)

    def fit(settings: dict[str, Any]) -> Fitted:
        model = Word2Vec(histories, sg=1, min_count=1, workers=os.cpu_count(), **settings)
        rows = np.argsort(model.wv.index_to_key)
        return Fitted(partial(top_of_vectors, log, recent @ model.wv.vectors[rows], model.syn1neg[rows]))

    return fit
