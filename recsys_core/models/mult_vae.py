from typing import TYPE_CHECKING

from recsys_core.models.base import Card, Cost, Size
from recsys_core.models.encoders import EncoderModel, compared_items, negatives_setting, usual_negatives
from recsys_core.models.settings import Settings, setting, steps_setting
from recsys_core.models.vectors import vector_cost

if TYPE_CHECKING:
    from recsys_core.models.encoder_network import EncoderNetwork


class MultVaeSettings(Settings):
    width: int = setting(64, "Length of the latent code.", (1, 1024), (16, 200))
    hidden: int = setting(256, "Width of the hidden layers.", (1, 4096), (128, 600))
    dropout: float = setting(0.5, "The share of the history hidden from the encoder.", (0, 0.95), (0.2, 0.8))
    beta: float = setting(0.2, "Final weight of the KL term. At 0 the code has no noise: Mult-DAE.", (0, 10), (0.02, 1))
    negatives: int | None = negatives_setting()
    steps: int | None = steps_setting()
    batch_size: int = setting(256, "Users in each step.", (1, 100_000))
    learning_rate: float = setting(0.003, "Adam's step size.", (1e-6, 1), (0.0005, 0.01))


class MultVae(EncoderModel):
    name = "mult-vae"
    card = Card(
        family="Networks",
        idea="Squeezes the history through a noisy code, and learns to rebuild it as one distribution over all items.",
        formula=r"\min -\sum_{i \in H_u} \ln \operatorname{softmax}(f(z_u))_i + \beta\, \mathrm{KL}\left(q(z \mid "
        r"x_u) \,\|\, N(0, I)\right)",
        paper="Liang et al., WWW 2018",
        departures="Narrower than the paper's 600 and 200. The KL weight rises over the first 200 steps, and the "
        "output bias starts at log popularity. On a large catalogue the softmax is sampled.",
    )
    settings_class = MultVaeSettings
    settings: MultVaeSettings
    version = 3

    def make_network(self) -> "EncoderNetwork":
        from recsys_core.models.mult_vae_network import MultVaeNetwork

        self.resolve(negatives=usual_negatives(self.data.n_items))
        return MultVaeNetwork(self.data.popularity, self.settings)

    def cost(self, size: Size) -> Cost:
        settings = self.settings
        batch = min(settings.batch_size, size.users)
        compared = compared_items(settings.negatives, size.items, batch * size.pairs / size.users)
        step = 0.003 + settings.hidden * (5e-11 * batch * compared + 5e-9 * size.items)
        return vector_cost(
            size, settings.hidden, step * (settings.steps or 300 + 40 * size.users / settings.batch_size), 12, 2
        )
