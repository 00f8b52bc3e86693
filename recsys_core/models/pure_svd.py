import numpy as np

from recsys_core.datasets.interactions import Interactions
from recsys_core.models.base import Card, Cost, Size, strengths
from recsys_core.models.settings import Settings, setting, use_values_setting
from recsys_core.models.vectors import VectorModel, vector_cost
from recsys_core.training.context import Context

_WIDTHS = (2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192)


class PureSvdSettings(Settings):
    width: int | None = setting(
        None, "The rank, cut to fit small data. Auto: chosen on validation.", (1, 1024), (4, 256)
    )
    use_values: bool | None = use_values_setting()


class PureSvd(VectorModel):
    name = "pure-svd"
    card = Card(
        family="Factors",
        idea="Keeps the strongest directions of the plain users x items matrix, with every missing pair as 0.",
        formula=r"X \approx U \Sigma V^\top, \quad s(u,\cdot) = x_u V V^\top",
        paper="Cremonesi, Koren and Turrin, RecSys 2010",
        departures="A randomised SVD, on presence unless told to use ratings.",
    )
    settings_class = PureSvdSettings
    settings: PureSvdSettings
    validated = ("width",)

    def learn(self, data: Interactions, context: Context) -> None:
        from sklearn.utils.extmath import randomized_svd

        choosing = self.settings.width is None and context.validate is not None
        largest = max(1, min(self.settings.width or (_WIDTHS[-1] if choosing else 32), min(data.shape) - 1))
        pairs = strengths(data, self.settings.use_values)
        factors = randomized_svd(pairs, largest, n_oversamples=20, n_iter=6, random_state=context.seed)[2].T
        projected = pairs @ factors

        def keep(width: int) -> "PureSvd":
            self.user_vectors, self.item_vectors = (
                np.ascontiguousarray(table[:, :width]) for table in (projected, factors)
            )
            return self

        width = largest
        if choosing and (validate := context.validate):
            width = max(sorted({min(width, largest) for width in _WIDTHS}), key=lambda width: validate(keep(width)))
        keep(width).settings = self.settings.model_copy(update={"width": width})

    def fold_in(self, visitors: Interactions) -> np.ndarray:
        return np.asarray(strengths(visitors, self.settings.use_values) @ self.item_vectors)

    def contributions(self, user: int, item: int) -> np.ndarray:
        row = strengths(self.data, self.settings.use_values)[[user]]
        return np.asarray(row.data * (self.item_vectors[row.indices] @ self.item_vectors[item]))

    def cost(self, size: Size) -> Cost:
        width = self.settings.width or _WIDTHS[-1]
        return vector_cost(
            size, width, 0.3 + width * (8e-9 * size.pairs + 5e-10 * width * (size.users + size.items)), 4
        )
