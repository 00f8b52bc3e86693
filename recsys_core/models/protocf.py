"""ProtoCF's settings and blend. Its networks are in `protocf_network`, so that listing models needs no torch."""

from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from recsys_core.datasets.interactions import Interactions
from recsys_core.evaluation.tradeoff import K, RecallMeasure, best_within
from recsys_core.models.base import Card, Cost, Particulars, Size
from recsys_core.models.folding import FREE_USERS, occlusion_drops
from recsys_core.models.settings import SettingInfo, Settings, setting, width_setting
from recsys_core.models.vectors import NetworkModel, vector_cost
from recsys_core.progress import Update
from recsys_core.ranking.penalty import popularity_offsets
from recsys_core.ranking.scorers import dot_scorer
from recsys_core.training.context import Context

if TYPE_CHECKING:
    from recsys_core.models.protocf_network import Networks

_BLENDS = (0, 0.2, 0.35, 0.5, 0.65)
_PENALTIES = [n / 200 for n in range(-5, 11)]


class ProtoCfSettings(Settings):
    base: Literal["autoencoder", "mf", "lightgcn"] = setting(
        "autoencoder", "The model that it starts from, trained by cosine."
    )
    width: int = width_setting(128)
    shots: int = setting(10, "Support users of an item in an episode.", (1, 1000))
    support: int = setting(
        40, "The most users behind an item's final prototype. The paper uses as many as the shots.", (1, 10_000)
    )
    groups: int = setting(
        100, "Shared vectors that a prototype attends to. 0 leaves the mean prototype alone.", (0, 10_000)
    )
    gate: bool = setting(True, "Learn how much to take from the mean and from the groups. Off, they are added.")
    distillation: float = setting(
        0.01, "Weight of teaching the groups which items the base finds alike.", (0, 100), (0.003, 1)
    )
    hide_target: bool = setting(
        True, "Hide an item from the autoencoder of the users who must find it. The paper does not."
    )
    blend: float | None = setting(
        None,
        "The prototypes' share of the score. With it and the penalty at 0, this is the base. Auto: chosen "
        "on validation.",
        (0, 1),
    )
    penalty: float | None = setting(
        None, "On ln(1 + an item's users). The paper has 0. Auto: chosen with the blend.", (-1, 1)
    )
    budget: float = setting(
        0.01, f"The share of the base's overall Recall@{K} that auto may give up for the tail.", (0, 1)
    )
    base_steps: int | None = setting(None, "Steps of the base. Auto: stop on validation.", (1, 1_000_000))
    steps: int | None = setting(None, "Episodes. Auto: stop on validation.", (1, 1_000_000))
    episode: int = setting(512, "Items in each episode.", (2, 65_536))
    dropout: float = setting(0.5, "The share of the history hidden from the autoencoder.", (0, 0.95), (0.2, 0.8))
    learning_rate: float = setting(
        0.003, "Adam's step size. Free vectors take five times this.", (1e-6, 1), (0.001, 0.01)
    )

    @classmethod
    def offer(cls, info: SettingInfo, values: dict[str, Any]) -> SettingInfo | None:
        reads_history, has_groups = values.get("base") == "autoencoder", values.get("groups") != 0
        matters = {
            "hide_target": reads_history,
            "dropout": reads_history,
            "gate": has_groups,
            "distillation": has_groups,
        }
        return info if matters.get(info.name, True) else None


class ProtoCf(NetworkModel):
    """A vector is the base's unit vector followed by the few-shot one. The blend weighs the two halves."""

    name = "protocf"
    card = Card(
        family="Long tail",
        idea="A rare item cannot learn a good vector, so it gets a prototype computed from its few users. That "
        "computation is trained on all items, each cut down to a few users, and blended with an ordinary model.",
        formula=r"e_i = t_i \odot \operatorname{mean}_{u \in S_i} f_u + (1 - t_i) \odot g_i, \quad "
        r"s(u,i) = (1 - \eta) \cos(h_u, h_i) + \eta \cos(f_u, e_i) - \gamma \ln(1 + n_i)",
        paper="Sankar et al., RecSys 2021",
        departures="Every base is trained by a sampled softmax over cosines, with no KL term. For the paper's form, "
        "set "
        "penalty to 0, support to 10 and hide_target off.",
    )
    settings_class = ProtoCfSettings
    settings: ProtoCfSettings
    validated = ("base_steps", "steps", "blend", "penalty")

    def learn(self, data: Interactions, context: Context) -> None:
        from recsys_core.models.protocf_network import fit_networks

        def validate(users: np.ndarray, items: np.ndarray) -> float:
            assert context.validate
            return context.validate(dot_scorer(users, items))

        networks, steps = fit_networks(data, self.settings, context, validate if context.validate else None)
        self.resolve(**steps)
        self.user_vectors, self.item_vectors = networks.export()
        self.parameters = {name: tensor.cpu().numpy() for name, tensor in networks.state_dict().items()}
        if context.recalls and None in (self.settings.blend, self.settings.penalty):
            context.progress(Update("choosing the blend"))
            settings = self.settings
            self.resolve(**self.choose(context.recalls, settings.budget, settings.blend, settings.penalty))
        self.resolve(blend=0.3, penalty=0.0)
        self.item_bias = popularity_offsets(data.popularity, self.settings.penalty or 0)

    def blended(self, blend: float, penalty: float) -> "ProtoCf":
        """The same parameters under another blend and penalty."""
        other = copy(self)
        other.settings = self.settings.model_copy(update={"blend": blend, "penalty": penalty})
        other.item_bias = popularity_offsets(self.data.popularity, penalty)
        return other

    def choose(
        self, measure: RecallMeasure, budget: float, blend: float | None, penalty: float | None
    ) -> dict[str, float]:
        """Whichever of the two is None, for the most tail recall within a `budget` of the base's overall recall."""
        floor = (1 - budget) * measure(self.blended(0, 0), [0])[0].overall
        if penalty is not None:
            blends = np.linspace(0, 1, 11).tolist()
            recalls = [measure(self.blended(share, 0), [penalty])[0] for share in blends]
            return {"blend": best_within(blends, recalls, floor)[1], "penalty": penalty}
        best = {
            share: best_within(_PENALTIES, measure(self.blended(share, 0), _PENALTIES), floor)
            for share in (_BLENDS if blend is None else [blend])
        }
        blend = max(best, key=best.__getitem__)
        return {"blend": blend, "penalty": best[blend][1]}

    def weighted(self, vectors: np.ndarray) -> np.ndarray:
        blend = self.settings.blend or 0
        return vectors * np.repeat(np.array([1 - blend, blend], dtype=np.float32), self.settings.width)

    @property
    def approximation(self) -> str:
        return "" if self.settings.base == "autoencoder" else FREE_USERS

    def fold_in(self, visitors: Interactions) -> np.ndarray:
        return super().fold_in(visitors) if self.approximation else self.networks.read(visitors)

    def occlusions(self, user: int, item: int) -> np.ndarray | None:
        return None if self.approximation else occlusion_drops(self, user, item)

    def particulars(self, user: int, item: int) -> Particulars:
        assert self.item_bias is not None
        shares = (self.weighted(self.user_vectors[user]) * self.item_vectors[item]).reshape(2, -1).sum(axis=1)
        labels = ["The base", "The prototype", "The popularity penalty"]
        return Particulars("ProtoCF's shares of the score", "Score", [*shares, self.item_bias[item]], labels)

    @cached_property
    def networks(self) -> "Networks":
        from recsys_core.models.protocf_network import Networks

        return Networks(self.data, self.settings, Context()).load(self.parameters)

    def notes(self) -> list[str]:
        settings = self.settings
        return [
            f"Prototypes make {settings.blend:.0%} of the score, and the popularity penalty is {settings.penalty:.3g}."
        ]

    def restore(self, data: Interactions, arrays: dict[str, np.ndarray]) -> Self:
        self.item_bias = popularity_offsets(data.popularity, self.settings.penalty or 0)
        return super().restore(data, arrays)

    def cost(self, size: Size) -> Cost:
        settings = self.settings
        step = 0.003 + size.items * settings.width * 1.6e-8
        steps = (settings.base_steps or 400 + 60 * size.users / 256) + (settings.steps or 400)
        return vector_cost(size, 2 * settings.width, step * steps, 16, 4)
