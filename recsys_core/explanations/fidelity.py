"""The deletion test: does a recommendation go when the items cited for it are taken out of the history?"""

import numpy as np

from recsys_core.datasets.dataset import Stage
from recsys_core.datasets.interactions import Edit
from recsys_core.explanations.what_if import Scenario
from recsys_core.explanations.why import attribute
from recsys_core.models.base import Model
from recsys_core.progress import Progress, Update

K = 20
SIZES = (1, 2, 3, 5)
CHOICES = ("Cited", "Random", "Most recent", "Most popular")
_USERS, _RANDOM_DRAWS = 200, 10


def deletion_flips(model: Model, stage: Stage, penalty: float, progress: Progress) -> np.ndarray:
    """Users x choices x sizes: how often one item of a user's top K left it."""
    data, rng, flips = model.data, np.random.default_rng(0), []
    users = rng.permutation(np.flatnonzero(data.activity > max(SIZES)))[:_USERS]
    for n, user in enumerate(users.tolist()):
        progress(Update("Deleting and scoring again", n / len(users)))
        scenario = Scenario(model, stage, user, penalty)
        listed = scenario.order(scenario.scores([Edit()])[0])[:K]
        if not len(listed) or not (attribution := attribute(model, user, item := int(rng.choice(listed)))):
            continue
        latest = np.array(list(dict.fromkeys(data.item[data.events_of(user)][::-1])))
        orders = [attribution.items, latest, latest[np.argsort(-data.popularity[latest], kind="stable")]]
        orders += [rng.permutation(latest) for _ in range(_RANDOM_DRAWS)]
        ranks = scenario.ranks_without(item, [order[:size].tolist() for order in orders for size in SIZES])
        cited, recent, popular, *random = (ranks > K).reshape(len(orders), len(SIZES))
        flips.append([cited, np.mean(random, axis=0), recent, popular])
    return np.array(flips, dtype=np.float32).reshape(-1, len(CHOICES), len(SIZES))
