"""Published methods, as points in the space of recipes."""

from recsys_core.models.base import Card
from recsys_core.models.lightgcn import own_vector_setting
from recsys_core.self_supervision.recipe import FAMILY, GraphRecipe
from recsys_core.self_supervision.settings import AugmentationName, RecipeSettings, augmentation_setting

_LOSS = r"L = L_{\text{BPR}} + \lambda\, \operatorname{InfoNCE}(Z', Z'')"
_DEPARTURES = "Large steps, as in our LightGCN; negatives come from a sample of the batch; the default weight is lower."


class SglSettings(RecipeSettings):
    augmentation: AugmentationName = augmentation_setting("edge-dropout")


class Sgl(GraphRecipe):
    name = "sgl"
    settings_class = SglSettings
    card = Card(
        family=FAMILY,
        idea="LightGCN that must also recognise each node across two copies of the graph with edges dropped at random.",
        formula=_LOSS,
        paper="Wu et al., SIGIR 2021",
        departures=_DEPARTURES,
    )


class SimGclSettings(RecipeSettings):
    own_vector: bool = own_vector_setting(False)
    augmentation: AugmentationName = augmentation_setting("noise")


class SimGcl(GraphRecipe):
    name = "simgcl"
    settings_class = SimGclSettings
    card = Card(
        family=FAMILY,
        idea="LightGCN that must also recognise each node across two passes with a little noise added at every layer.",
        formula=_LOSS + r", \quad E'^{(l)} = \hat A E'^{(l-1)} + \epsilon \Delta",
        paper="Yu et al., SIGIR 2022",
        departures=_DEPARTURES,
    )
