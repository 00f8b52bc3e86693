import numpy as np

from recsys_core.datasets.interactions import Interactions
from recsys_core.models.base import Card, Model
from recsys_core.models.ials import Ials
from recsys_core.models.popularity import Popularity
from recsys_core.models.rp3beta import Rp3Beta
from recsys_core.models.stacked import LogisticModel, content_matches
from recsys_core.training.context import Context


class _LogPopularity(Popularity):
    def learn(self, data: Interactions, context: Context) -> None:
        self.item_scores = np.log1p(data.popularity).astype(np.float32)


class LogisticHybrid(LogisticModel):
    name = "logistic-hybrid"
    card = Card(
        family="Hybrids",
        idea="A logistic regression mixes collaborative scores, popularity and, where items have attributes, "
        "content matches.",
        formula=r"P(u \text{ takes } i) = \sigma\left(b + w_1 s_{\text{iALS}} + w_2 s_{\text{RP3}} + w_3 \ln(1 + "
        r"n_i) + \textstyle\sum_f w_f \cos(r_u^f, v_i^f)\right)",
        departures="Negatives are random items, since it ranks the whole catalogue and no shortlist.",
    )
    remainder_means = "the base rate and the item's popularity"

    def make_parts(self, data: Interactions) -> dict[str, Model]:
        return hybrid_features(data)


def hybrid_features(data: Interactions) -> dict[str, Model]:
    return {"ials": Ials(), "rp3beta": Rp3Beta(), "log popularity": _LogPopularity(), **content_matches(data)}
