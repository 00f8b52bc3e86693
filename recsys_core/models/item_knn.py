import numpy as np
from scipy import sparse

from recsys_core.datasets.interactions import Interactions
from recsys_core.kernels import kernel
from recsys_core.models.base import Card, Cost, Size
from recsys_core.models.item_item import SparseItemItemModel, sparse_product, strongest_links
from recsys_core.models.settings import Settings, setting, use_values_setting
from recsys_core.ranking.scorers import FunctionScorer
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
        by_item = self.history.T.tocsr()
        norms = np.sqrt(by_item.power(2).sum(axis=1))

        def similarities(items: np.ndarray) -> sparse.csr_array:
            shared = sparse_product(by_item[items], self.history)
            _to_cosines(shared.indptr, shared.indices, shared.data, norms[items], norms, self.settings.shrinkage)
            return shared

        scorer = FunctionScorer(similarities, self.users_per_block)
        self.weights = strongest_links(scorer, data.n_items, self.settings.neighbours, context.progress).T.tocsr()

    def cost(self, size: Size) -> Cost:
        links = size.items * self.settings.neighbours
        return Cost(0.05 + 1.5e-6 * size.pairs + 1e-7 * links, 30 * links + 40 * size.pairs)


@kernel
def _to_cosines(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    row_norms: np.ndarray,
    norms: np.ndarray,
    shrinkage: float,
) -> None:
    floor = np.float32(max(shrinkage, 1e-12))
    for row in range(len(row_norms)):
        for entry in range(np.uint32(starts[row]), np.uint32(starts[row + 1])):
            values[entry] /= row_norms[row] * norms[np.uint32(columns[entry])] + floor
