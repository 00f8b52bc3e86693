import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import ndcg_score

from recsys_core import Buckets, Comparison, TailscopeError
from recsys_core.evaluation import exposure
from recsys_core.evaluation.metrics import per_owner, target_ranks
from recsys_core.workspace import findings
from tests.logs import frame


def value(metric, listed, targets, k):
    owner = np.zeros(len(targets), dtype=int)
    return per_owner(metric, owner, target_ranks(np.array([listed]), owner, np.array(targets)), k)[0]


@pytest.mark.parametrize(
    ("metric", "expected"),
    [("precision", 0.4), ("recall", 2 / 3), ("hit_rate", 1), ("mrr", 0.5), ("map", 1 / 3), ("ndcg", 0.4982)],
)
def test_hand_worked_values(metric, expected):
    assert value(metric, [10, 1, 11, 2, 12, 3], [3, 2, 1], 5) == pytest.approx(expected, abs=1e-4)


def test_the_ideal_is_cut_at_k():
    assert value("ndcg", [2, 3, 1], [1, 2, 3], 2) == value("map", [2, 3, 1], [1, 2, 3], 2) == 1


@given(st.permutations(range(30)), st.sets(st.integers(0, 29), min_size=1), st.integers(1, 30))
def test_ndcg_agrees_with_scikit_learn(order, targets, k):
    expected = ndcg_score([np.isin(range(30), list(targets))], [-np.argsort(order)], k=k)
    assert value("ndcg", order, list(targets), k) == pytest.approx(expected)


def test_beyond_accuracy_by_hand():
    assert exposure.gini(np.array([0, 0, 1, 3])) == 0.625
    categories = sparse.csr_array(np.array([[1.0, 0], [1, 1], [0, 1], [0, 0]]))
    lists = np.array([[0, 1, 2], [0, 3, -1]])
    assert exposure.diversity(lists, categories) == pytest.approx([1 - 2**0.5 / 3, np.nan], nan_ok=True)
    history = sparse.csr_array(np.array([[0.0, 1, 0, 0]] * 2))
    lopsided = 0.5 * np.log(0.5 / 0.995) + 0.5 * np.log(0.5 / 0.005)
    assert exposure.miscalibration(lists, history, categories) == pytest.approx([0, lopsided])
    assert exposure.overlap(lists, lists[::-1], 4).tolist() == [1 / 3, 1 / 3]


def test_buckets_keep_equal_counts_together():
    counts = np.array([0, *[1] * 12, 2, 2, 4, 4, 12])
    assert Buckets.equal(counts, 3).labels == ["12+", "2–11", "1", "Never seen"]
    assert Buckets.equal(counts, 9, "items").edges == (12, 4, 2, 1)
    assert Buckets.at([20, 5]).of(np.array([0, 1, 4, 5, 19, 20])).tolist() == [3, 2, 2, 1, 1, 0]


@pytest.fixture
def by_hand(add, workspace):
    """Popularity falls A > B > C > D. At K = 1, p gets B and q gets A; idle has no test item."""
    crowd = [(f"{item}{n}", item) for item, users in zip("ABCD", (8, 6, 2, 1), strict=True) for n in range(users)]
    test = frame(("p", "B"), ("p", "D"), ("p", "new"), ("q", "B"), ("q", "C"), ("cold", "A"))
    return workspace.train(add(frame(*crowd, ("p", "A"), ("q", "D")), test=test), "popularity")


@pytest.mark.parametrize(
    ("protocol", "expected"),
    [(1, [np.nan, 0.5, 0, 0]), (2, [np.nan, 0.5, 0, 0]), (3, [np.nan, 0.5, None, 0]), (4, [np.nan, 1 / 6, 0, 0])],
)
def test_protocols_by_hand(by_hand, protocol, expected):
    table = Comparison([by_hand], 1, "recall").by_popularity(Buckets.at([100, 5]), protocol).table
    # Within the tail q can only get C. For p, C and D tie.
    expected[2] = table["value"][2] if expected[2] is None and table["value"][2] in (0.5, 1) else expected[2]
    assert table["value"].tolist() == pytest.approx(expected, nan_ok=True)
    assert table["targets"].tolist() == [0, 2, 2, 1]


def test_a_summary_by_hand(by_hand):
    result = by_hand.evaluate(1)
    assert result["recall"] == pytest.approx(1 / 6)
    assert (result["users"], result["users_without_test_items"], result["cold_users"]) == (
        2,
        17,
        {"users": 1, "recall": 1, "ndcg": 1},
    )
    assert (result["coverage"], result["tail_share"], result["best_recall"]) == (0.5, 1, pytest.approx(5 / 6))
    assert result["novelty"] == pytest.approx((np.log2(19 / 9) + np.log2(19 / 6)) / 2)
    assert (result["buckets"][0]["targets"], result["buckets"][0]["recall"]) == (0, None)
    assert "too few to name a winner" in findings.best_in_tail(Comparison([by_hand]))


def test_known_items_are_masked_before_the_cut(add, workspace):
    dataset = add(frame(("u", "A"), ("v", "A"), ("w", "A"), ("v", "B"), ("w", "B"), ("x", "C")), test=frame(("u", "B")))
    assert workspace.train(dataset, "popularity").evaluate(1)["recall"] == 1


def test_poor_reach_is_said_first(add, workspace):
    dataset = add(frame(("u", "A"), ("v", "B")), test=frame(("u", "new"), ("x", "A"), ("y", "A")))
    first, second = workspace.train(dataset, "popularity").evaluate()["warnings"]
    assert "only 33% of test users" in first
    assert "100% of test items were never seen" in second


def test_the_protocols_agree_with_each_other(trained):
    comparison = Comparison(trained.runs("planted"), 5, "recall")
    overall = comparison.overall.table.set_index("run")["value"]
    restricted, within, additive = (comparison.by_popularity(protocol=n).table for n in (1, 3, 4))
    assert (within["value"] >= restricted["value"])[restricted["targets"] > 0].all()
    assert (within["value"] > restricted["value"]).any()
    assert additive.groupby("run")["value"].sum()[overall.index].tolist() == pytest.approx(overall.tolist())
    users = comparison.by_activity().table.assign(total=lambda rows: rows["value"] * rows["n"]).groupby("run").sum()
    assert (users["total"] / users["n"])[overall.index].tolist() == pytest.approx(overall.tolist())


def test_findings_rest_on_paired_tests(trained):
    runs = {run.label: run for run in trained.runs("planted")}
    clear = Comparison([runs["popularity"], runs["ease"]])
    assert findings.best_overall(clear).endswith("its lead over every other run is real.")
    assert findings.gain_over_baseline(clear).startswith("ease beats popularity")
    assert "not clearly ahead" in findings.best_overall(Comparison([runs["ease"], runs["item-knn"]]))
    with pytest.raises(TailscopeError, match="K must be from 1 to 100"):
        runs["ease"].evaluate(101)
