import numpy as np

from recsys_core.datasets.interactions import Interactions, pair_sums
from recsys_core.datasets.vocabulary import clock_unit
from recsys_core.models.base import Card, Cost, Size
from recsys_core.models.popularity import Popularity
from recsys_core.models.settings import Settings, setting
from recsys_core.progress import Update
from recsys_core.training.context import Context

_SHARES_OF_SPAN = 0.5 ** np.arange(10)


class TrendingSettings(Settings):
    window: float | None = setting(
        None, "Days, or periods, that count as recent. Auto: chosen on validation.", (1e-6, 1e9)
    )


class Trending(Popularity):
    name = "trending"
    card = Card(
        family="Baselines",
        idea="Everyone gets the items with the most users lately: a shop's bestseller list. All-time counts "
        "break ties.",
        formula=r"s(u,i) = n_i^{\text{recent}} + n_i / (1 + \max_j n_j)",
    )
    settings_class = TrendingSettings
    settings: TrendingSettings
    scores_densely = False
    needs = "times"
    validated = ("window",)
    remainder_means = "the number of users who had it lately"

    def learn(self, data: Interactions, context: Context) -> None:
        assert data.time is not None
        age = (data.time.max() - data.time) / clock_unit(data.clock)
        windows = [float(f"{1.05 * (age.max() or 1) * share:.2g}") for share in _SHARES_OF_SPAN]
        if self.settings.window is None and context.validate:
            scores = []
            for n, window in enumerate(windows, 1):
                self._count(data, age < window)
                scores.append(context.validate(self))
                context.progress(Update(f"window of {window:g}", n / len(windows)))
            self.resolve(window=windows[int(np.argmax(scores))])
        self.resolve(window=windows[3])
        self._count(data, age < self.settings.window)

    def _count(self, data: Interactions, recent: np.ndarray) -> None:
        pairs = pair_sums(data.user[recent], data.item[recent], np.ones(recent.sum()), data.shape)
        tie_break = data.popularity / (1 + data.popularity.max())
        self.item_scores = (np.bincount(pairs.indices, minlength=data.n_items) + tie_break).astype(np.float32)

    def cost(self, size: Size) -> Cost:
        return Cost(0.1 + 2e-7 * size.pairs + 2e-6 * size.users, 40 * size.pairs)
