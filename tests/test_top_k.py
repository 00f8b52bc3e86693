from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from recsys_core import Interactions, TailscopeError
from recsys_core.ranking.fallback import Fallback
from recsys_core.ranking.products import Products
from recsys_core.ranking.scorers import FunctionScorer
from recsys_core.ranking.ties import tie_places
from recsys_core.ranking.top_k import Ranker


class Tiled:
    users_per_block = 3

    def __init__(self, scores):
        self.scores = scores

    def tiles(self, users):
        return ((start, self.scores[users, start : start + 50]) for start in range(0, self.scores.shape[1], 50))


def rank(scores, k, known=None, groups=None, fallback=None, users=1):
    n_items = scores.shape[-1]
    ranker = Ranker(
        sparse.csr_array(known or (users, n_items)), np.zeros(n_items) if groups is None else np.array(groups), fallback
    )
    return ranker.lists(FunctionScorer(lambda rows: scores[rows] if users > 1 else scores), np.arange(users), k)


@given(st.integers(0, 2**31), st.integers(1, 130), st.integers(1, 40), st.sampled_from(["dense", "sparse", "shared"]))
def test_lists_equal_a_full_sort(seed, n_items, k, form):
    rng = np.random.default_rng(seed)
    scores = (rng.integers(-4, 5, (7, n_items)) * rng.choice([1e-30, 0.37, 1e30])).astype(np.float32)
    known, groups = rng.random(scores.shape) < 0.3, rng.integers(-1, 3, n_items)
    scorer, allowed = Tiled(scores), ~known
    if form == "sparse":
        scorer, allowed = FunctionScorer(lambda users: sparse.csr_array(scores[users])), allowed & (scores != 0)
    elif form == "shared":
        scores[:] = scores[0]
        scorer = FunctionScorer(lambda _: scores[0])
    blocks = Ranker(sparse.csr_array(known), groups).each_block(scorer, np.arange(7), k, lambda _, lists: lists)
    for group in range(groups.max() + 1):
        items, values = (np.vstack([getattr(block[group], field) for block in blocks]) for field in ("items", "scores"))
        for user in range(7):
            order = np.lexsort((tie_places(n_items), scores[user]))[::-1]
            expected = order[(allowed[user] & (groups == group))[order]][:k]
            assert items[user].tolist() == [*expected, *[-1] * (k - len(expected))]
            assert values[user, : len(expected)].tolist() == scores[user, expected].tolist()


@given(st.integers(0, 2**31), st.integers(1, 3000), st.integers(1, 120), st.integers(1, 9), st.booleans())
def test_skipping_short_vectors_changes_no_list(seed, n_items, k, width, has_bias):
    rng = np.random.default_rng(seed)
    # Small whole numbers multiply exactly, and tie often.
    users, items = (rng.integers(-3, 4, (n, width)) * 2 ** rng.geometric(0.6, (n, 1)).clip(max=7) for n in (9, n_items))
    bias = rng.integers(-200, 50, n_items) if has_bias else None
    scores = users @ items.T + (bias if has_bias else 0)
    ranker = Ranker(sparse.csr_array(rng.random(scores.shape) < 0.3), rng.integers(-1, 3, n_items))
    products = SimpleNamespace(
        products=lambda: Products(users, items, bias), users_per_block=4, tiles=Tiled(scores).tiles
    )
    fast, plain = (
        ranker.each_block(scorer, np.arange(9), k, lambda _, lists: np.hstack([one.items for one in lists]))
        for scorer in (products, Tiled(scores))
    )
    assert np.vstack(fast).tolist() == np.vstack(plain).tolist()


def test_a_vector_that_is_not_a_number_is_never_skipped():
    items = np.append(np.linspace(9, 1, 2000), np.nan)[:, None]
    scorer = SimpleNamespace(products=lambda: Products(np.ones((1, 1)), items, None), users_per_block=1)
    with pytest.raises(TailscopeError, match="not a number"):
        Ranker(sparse.csr_array((1, 2001)), np.zeros(2001)).lists(scorer, np.arange(1), 1)


def test_repeated_entries_of_a_sparse_score_end():
    scores = sparse.csr_array((np.ones(300), np.zeros(300, dtype=int), [0, 300]), shape=(1, 300))
    assert rank(scores, 1).items.tolist() == [[0]]


def test_excluding_low_items_still_gives_k():
    assert rank(np.arange(10.0)[None], 3, groups=[-1, -1, *[0] * 8]).items.tolist() == [[9, 8, 7]]


def test_a_short_list_goes_on_with_the_labelled_fallback():
    fallback = Fallback(Interactions.from_matrix(np.arange(9)[:, None] < [9, 1, 5, 7]), np.full(9, -1))
    lists = rank(sparse.csr_array([[0, 0, 0, 0.5]]), 4, known=[[1, 0, 0, 0]], fallback=fallback)
    assert (lists.items.tolist(), lists.own.tolist()) == ([[3, 2, 1, -1]], [1])
    assert lists.scores[0, :3].tolist() == [0.5, 0, 0]


def test_constant_scores_hit_at_chance():
    items = rank(np.ones((100, 100)), 10, users=100).items
    assert np.mean([target in items[target] for target in range(100)]) == 0.1
    assert np.ptp(items) > 50


@pytest.mark.parametrize("scores", [np.array([[1, np.nan]]), np.array([1, np.nan]), sparse.csr_array([[1, np.nan]])])
def test_nan_is_an_error(scores):
    with pytest.raises(TailscopeError, match="not a number"):
        rank(scores, 1)


def test_scores_of_the_wrong_shape_are_refused():
    with pytest.raises(TailscopeError, match=r"shape \(3, 2\) for 1 users"):
        rank(np.ones((3, 2)), 1)
