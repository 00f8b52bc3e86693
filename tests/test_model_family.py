"""What is particular to the content, path, rating, hybrid and encoder models."""

import numpy as np
import pytest
import torch
from sklearn.feature_extraction.text import TfidfVectorizer

from recsys_core import Interactions, TailscopeError
from recsys_core.models.terms import words
from recsys_core.registry import MODELS
from recsys_core.training.context import Context
from tests.logs import frame, planted_items, planted_log, taste_of
from tests.test_models import dense_scores

TITLES = ["Red wine", "White wine glass", "Glass of milk, milk", "시네마 천국", "천국의 아이들"]


@pytest.fixture
def shelf(add):
    return add(
        frame(("a", 0), ("a", 2), ("b", 1), ("c", 3), ("d", 4)), items=frame(*enumerate(TITLES), columns="item title")
    )


def test_tfidf_agrees_with_scikit_learn(shelf):
    vectors = TfidfVectorizer(analyzer=words, sublinear_tf=True).fit_transform(TITLES).toarray()
    profile = vectors[0] + vectors[2]
    expected = vectors @ profile / np.linalg.norm(profile)
    assert dense_scores(MODELS["tfidf"]().fit(shelf.test.history))[0] == pytest.approx(expected, abs=1e-6)


def test_tfidf_matches_korean_and_typed_queries(shelf, workspace, cli):
    run = workspace.train(shelf, "tfidf")
    assert run.recommend(1, "c")[["item", "fallback"]].to_numpy().tolist() == [["4", False]]
    assert run.search("WINE glass")["title"].tolist() == [TITLES[1], TITLES[0], TITLES[2]]
    assert [row["item"] for row in cli("search", run.id, "아이들은", "--json")["items"]] == ["4"]
    assert run.search("nothing").empty
    with pytest.raises(TailscopeError, match="cannot read a query"):
        workspace.train(shelf, "ease").search("wine")


@pytest.mark.parametrize(("name", "need"), [("tfidf", "item titles"), ("funk-svd", "ratings"), ("sasrec", "times")])
def test_a_model_says_what_it_needs(name, need, add, workspace):
    with pytest.raises(TailscopeError, match=f"It needs {need}"):
        workspace.train(add("user,item\na,b\n"), name)


def test_the_classifier_learns_which_attribute_matters(add):
    items = planted_items().drop(columns="title").assign(tags=np.random.default_rng(0).choice(list("abcd"), 120))
    model = MODELS["content-classifier"]().fit(add(planted_log(), items=items).test.history)
    weights = dict(zip(model.parts, model.weights, strict=True))
    assert weights["matching categories"] > 5 * abs(weights["matching tags"])


def test_multi_hop_follows_a_chain_and_names_its_start():
    chain = Interactions.from_matrix(
        np.vstack([[1, 0, 0, 0], *[np.eye(4)[n] + np.eye(4)[n + 1] for n in (0, 0, 1, 1, 2, 2)]])
    )
    near, far = (MODELS["multi-hop"](hops=hops, quality=0, diversity=0, specificity=1).fit(chain) for hops in (1, 3))
    assert dense_scores(near)[0].tolist() == [0, 1, 0, 0]
    # From B, A has 2/3 and C 2/4, so C is 0.75 of the best; each further hop halves.
    assert dense_scores(far)[0, 1:] == pytest.approx([1, 0.375, 0.1875])
    assert far.contributions(0, 3) == pytest.approx([0.1875])


def test_svd_takes_a_smaller_rank_on_small_data():
    assert MODELS["pure-svd"](width=50).fit(Interactions.from_matrix(np.tri(4))).settings.width == 3


def test_funk_svd_predicts_ratings_and_reports_its_rmse(add, workspace):
    rng = np.random.default_rng(0)
    ratings = 50 + 10 * rng.standard_normal((60, 2)) @ rng.standard_normal((2, 50))
    log = frame(*[(*pair, ratings[pair]) for pair in np.ndindex(ratings.shape)], columns="user item rating")
    assert workspace.train(add(log), "funk-svd").evaluate()["rmse"] < 0.2 * ratings.std()


def test_item2vec_takes_the_purchase_as_context_beyond_its_window(add):
    rows = [
        (user, f"{user % 4}-{place}", "buy" if place == 5 else "view", 1_700_000_000 + place)
        for user in range(80)
        for place in range(6)
    ]
    dataset = add(frame(*rows, columns="user item event time"), split="random")
    first, bought = dataset.index("item", "0-0"), dataset.index("item", "0-5")
    models = [MODELS["item2vec"](window=1, purchase_context=on).fit(dataset.test.history) for on in (True, False)]
    with_it, without = (model.centre_vectors[first] @ model.item_vectors[bought] for model in models)
    assert with_it > without + 1


@pytest.mark.parametrize("negatives", [0, 10])
def test_sasrec_learns_order(negatives, add, workspace):
    log = frame(
        *[(user, (user + step) % 30, step) for user in range(90) for step in range(6)], columns="user item time"
    )
    run = workspace.train(add(log, split="last"), "sasrec", steps=120, negatives=negatives, dropout=0.1)
    assert run.evaluate(1)["recall"] > 0.95
    assert run.explain(0, 5).contributions[0].item == "4"


def test_sasrec_reads_neither_the_future_nor_its_neighbours_in_a_batch(planted):
    model = MODELS["sasrec"]()
    model.data = planted.test.history
    network = model.make_network().eval()
    batch = [np.array([1, 2, 3, 4, 5]), np.array([7]), np.array([8, 9]), np.array([1, 2])]
    states = network.states(batch)
    torch.testing.assert_close(states[:2], states[-2:])
    np.testing.assert_allclose(network.read(batch), np.vstack([network.read([one]) for one in batch]), atol=1e-5)


def test_occlusion_is_the_effect_of_leaving_an_item_out(planted):
    model = MODELS["mult-vae"](steps=40).fit(planted.test.history)
    own = model.data.matrix[[0]].indices
    item = next(
        n for n in range(120) if n not in own and taste_of(planted.items["id"][n]) == taste_of(planted.users["id"][0])
    )
    scores = torch.tensor(model.scores_for(model.make_network().load(model.parameters).read([own, own[1:]])))
    scores[:, own] = -torch.inf
    whole, without = scores.log_softmax(dim=1)[:, item].tolist()
    assert model.occlusions(0, item)[0] == pytest.approx(whole - without, abs=1e-4)


def test_item2vec_keeps_the_recent_past_that_validation_likes(planted):
    def validate(model):
        return -abs(model.settings.recent - 6)

    history = planted.validation.history
    chosen = MODELS["item2vec"](epochs=1).fit(history, Context(validate=validate))
    given = MODELS["item2vec"](epochs=1, recent=6).fit(history)
    assert chosen.settings.recent == 6
    np.testing.assert_array_equal(chosen.user_vectors, given.user_vectors)
