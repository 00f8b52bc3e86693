"""Every model and recipe by name. A model in `MODELS` is on every page, the command line and the contract tests."""

from recsys_core.errors import TailscopeError
from recsys_core.models import bpr, buy_again, ease, ials, item_knn, lightgcn, popularity, trending
from recsys_core.models.base import Model
from recsys_core.self_supervision import presets

MODELS: dict[str, type[Model]] = {
    model.name: model
    for model in (
        popularity.Popularity,
        trending.Trending,
        buy_again.BuyAgain,
        item_knn.ItemKnn,
        ease.Ease,
        ials.Ials,
        bpr.Bpr,
        lightgcn.LightGcn,
        presets.Sgl,
        presets.SimGcl,
    )
}


def model_class(name: str) -> type[Model]:
    if name.lower() not in MODELS:
        raise TailscopeError(f"There is no model called {name!r}. Choose from {', '.join(MODELS)}.")
    return MODELS[name.lower()]
