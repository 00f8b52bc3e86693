"""Every model and recipe by name. A model listed here is on every page, the command line and the contract tests."""

from pkgutil import resolve_name

from recsys_core.errors import TailscopeError
from recsys_core.models.base import Model

_PLACES = (
    "models.popularity.Popularity",
    "models.trending.Trending",
    "models.buy_again.BuyAgain",
    "models.tfidf.TfIdf",
    "models.content_classifier.ContentClassifier",
    "models.item_knn.ItemKnn",
    "models.user_knn.UserKnn",
    "models.rp3beta.Rp3Beta",
    "models.multi_hop.MultiHop",
    "models.ease.Ease",
    "models.pure_svd.PureSvd",
    "models.funk_svd.FunkSvd",
    "models.ials.Ials",
    "models.bpr.Bpr",
    "models.item2vec.Item2Vec",
    "models.logistic_hybrid.LogisticHybrid",
    "models.two_stage.TwoStage",
    "models.ncf.Gmf",
    "models.ncf.Mlp",
    "models.ncf.NeuMf",
    "models.cml.Cml",
    "models.mult_vae.MultVae",
    "models.sasrec.SasRec",
    "models.lightgcn.LightGcn",
    "models.protocf.ProtoCf",
    "self_supervision.presets.Sgl",
    "self_supervision.presets.SimGcl",
    "self_supervision.presets.XSimGcl",
    "self_supervision.presets.Ncl",
    "self_supervision.presets.Buir",
    "self_supervision.presets.DirectAu",
    "self_supervision.presets.Cl4SRec",
    "self_supervision.presets.CoSeRec",
    "self_supervision.presets.DuoRec",
    "self_supervision.presets.Bert4Rec",
    "self_supervision.presets.S3Rec",
    "self_supervision.presets.ASReP",
    "self_supervision.recipe.GraphRecipe",
    "self_supervision.recipe.SequenceRecipe",
)
MODELS: dict[str, type[Model]] = {
    model.name: model for model in (resolve_name(f"recsys_core.{place}") for place in _PLACES)
}


def model_class(name: str) -> type[Model]:
    if name.lower() not in MODELS:
        raise TailscopeError(f"There is no model called {name!r}. Choose from {', '.join(MODELS)}.")
    return MODELS[name.lower()]
