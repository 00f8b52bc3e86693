from recsys_core.datasets.interactions import Interactions
from recsys_core.models.base import Card, Model
from recsys_core.models.stacked import LogisticModel, content_matches


class ContentClassifier(LogisticModel):
    name = "content-classifier"
    card = Card(
        family="Content",
        idea="Learns how much matching words, categories and tags each say about what a user takes next. It "
        "never sees popularity.",
        formula=r"P(u \text{ takes } i) = \sigma\left(b + \textstyle\sum_f w_f \cos(r_u^f, v_i^f)\right)",
        departures="One classifier for all users, on features of the match between user and item.",
    )
    needs = "content"
    remainder_means = "the base rate"

    def make_parts(self, data: Interactions) -> dict[str, Model]:
        return content_matches(data)
