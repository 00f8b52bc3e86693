from recsys_core.datasets.interactions import Interactions
from recsys_core.models.base import Card, Cost, Size
from recsys_core.models.item_item import SparseItemItemModel, neighbourhood_cost
from recsys_core.models.links import cosine_links
from recsys_core.models.settings import Settings, setting, use_values_setting
from recsys_core.training.context import Context


class ItemKnnSettings(Settings):
    neighbours: int = setting(100, "How many similar items can speak for each candidate.", (1, 5000), (10, 1000))
    shrinkage: float | None = setting(
        None,
        "Distrust of similarities that rest on few users. Auto: follows the items' popularity.",
        (0, 1e6),
        (1, 1000),
    )
    use_values: bool | None = use_values_setting()


class ItemKnn(SparseItemItemModel):
    name = "item-knn"
    card = Card(
        family="Neighbours",
        idea="Two items are similar when the same people had them. A candidate scores its similarity to the "
        "user's items.",
        formula=r"s(u,i) = \sum_{j \in H_u} \frac{|U_j \cap U_i|}{\sqrt{n_j n_i} + h}",
        paper="Sarwar et al., WWW 2001; Linden et al., IEEE Internet Computing 2003",
        departures="Cosine with shrinkage. Scores are not divided by the sum of similarities.",
    )
    settings_class = ItemKnnSettings
    settings: ItemKnnSettings

    def learn(self, data: Interactions, context: Context) -> None:
        self.resolve(shrinkage=round(2 * data.matrix.nnz / data.n_items, 1))
        links = cosine_links(
            self.history.T.tocsr(), self.settings.neighbours, self.settings.shrinkage or 0, context.progress
        )
        self.weights = links.T.tocsr()

    def cost(self, size: Size) -> Cost:
        return neighbourhood_cost(size, self.settings.neighbours)
