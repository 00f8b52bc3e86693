from typing import TYPE_CHECKING, ClassVar, Self

from pydantic import model_validator

from recsys_core.models.base import Card, Cost, Size
from recsys_core.models.encoders import EncoderModel, compared_items, negatives_setting, usual_negatives
from recsys_core.models.settings import Settings, setting, steps_setting
from recsys_core.models.vectors import vector_cost

if TYPE_CHECKING:
    from recsys_core.models.sasrec_network import SasRecNetwork

_TOKENS_PER_STEP = 1_600


class SasRecSettings(Settings):
    width: int = setting(64, "Length of each item's vector. A multiple of the heads.", (1, 1024))
    layers: int = setting(2, "Attention blocks.", (1, 12), (1, 3))
    heads: int = setting(2, "Attention heads.", (1, 16))
    length: int = setting(50, "How many of the latest events it reads.", (1, 1000))
    dropout: float | None = setting(
        None, "The share of units dropped in training. Auto: more for short histories.", (0, 0.95), (0.1, 0.7)
    )
    negatives: int | None = negatives_setting()
    steps: int | None = steps_setting()
    batch_size: int | None = setting(None, "Sequences in each step. Auto: fewer when they are long.", (1, 100_000))
    learning_rate: float = setting(0.003, "Adam's step size.", (1e-6, 1), (0.0005, 0.01))

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"The width, {self.width}, must be a multiple of the heads, {self.heads}.")
        return self


class SasRec(EncoderModel):
    name = "sasrec"
    card = Card(
        family="Networks",
        idea="A small transformer reads the latest items in order, and predicts the next one.",
        formula=r"h_t = \operatorname{Attention}(v_{i_1}, \dots, v_{i_t}), \quad \min -\sum_t \ln "
        r"\operatorname{softmax}(h_t \cdot v)_{i_{t+1}}",
        paper="Kang and McAuley, ICDM 2018",
        departures="A softmax replaces the paper's one negative, with GELU layers as in later work, and each item has "
        "a bias that starts at its popularity. A long history "
        "trains on a random stretch, not only its end. Auto stops by 25 epochs.",
    )
    settings_class: ClassVar[type[Settings]] = SasRecSettings
    settings: SasRecSettings
    needs = "order"
    most_epochs = 25
    traces_geometry = True

    @property
    def has_short_histories(self) -> bool:
        return bool(self.data.activity.mean() < 25)

    def make_network(self) -> "SasRecNetwork":
        from recsys_core.models.sasrec_network import SasRecNetwork

        data = self.data
        self.resolve(dropout=0.5 if self.has_short_histories else 0.3)
        self.resolve(negatives=usual_negatives(data.n_items))
        self.resolve(batch_size=int(_TOKENS_PER_STEP / (data.activity - 1).clip(1, self.settings.length).mean()))
        return SasRecNetwork(data.popularity, self.settings)

    def cost(self, size: Size) -> Cost:
        settings = self.settings
        compared = compared_items(settings.negatives, size.items, _TOKENS_PER_STEP)
        step = 0.03 * self.encoder_passes() + _TOKENS_PER_STEP * compared * settings.width * 8e-11
        epoch = min(size.pairs, size.users * settings.length) / _TOKENS_PER_STEP
        return vector_cost(size, settings.width, step * (settings.steps or 250 + 23 * epoch), 6, 2)

    def encoder_passes(self) -> float:
        return 1
