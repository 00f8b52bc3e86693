import numpy as np
import pytest
from scipy import stats

from benchmarks.coverage import SCENARIOS, coverage
from recsys_core.evaluation import tables
from recsys_core.evaluation.intervals import holm, paired_test, share_interval
from recsys_core.evaluation.protocols import Sample


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_intervals_cover_about_95_percent(scenario):
    shares = coverage(SCENARIOS[scenario], repeats=1_000)
    low, high = (0.93, 0.975) if "many hits" in scenario else (0.90, 1)
    assert all(low <= share <= high for share in shares.values()), shares


def test_hits_and_misses_get_wilsons_interval():
    expected = stats.binomtest(7, 900).proportion_ci(method="wilson")
    assert share_interval(np.arange(900.0) // 893)[1:] == pytest.approx(expected, rel=0.01)


def test_paired_tests():
    rng = np.random.default_rng(0)
    first, second = rng.random(400), rng.random(400) * 0.93
    assert paired_test(first, second)[1] == pytest.approx(stats.ttest_rel(first, second).pvalue, rel=0.03)
    assert paired_test(first, first)[1] == 1


def test_holm():
    assert holm(np.array([0.04, np.nan, 0.01, 0.03])) == pytest.approx([0.06, np.nan, 0.03, 0.06], nan_ok=True)


def test_equal_runs_are_rarely_told_apart_in_a_whole_table():
    rng = np.random.default_rng(0)

    def sample():
        values = (rng.random(300) < 0.2).astype(float)
        return Sample(values, int(values.sum()), 300)

    drawn = ({run: {bucket: sample() for bucket in "wxyz"} for run in "abcd"} for _ in range(200))
    alarms = [tables.differences(samples, "a")["verdict"].isin(["better", "worse"]).any() for samples in drawn]
    assert 0 < np.mean(alarms) < 0.08


@pytest.mark.parametrize(
    ("hits", "users", "verdict"), [(29, 500, "too few hits"), (30, 500, "better"), (40, 20, "too few users")]
)
def test_no_winner_on_little_evidence(hits, users, verdict):
    samples = {
        "a": {"tail": Sample(np.zeros(users), 0, 500)},
        "b": {"tail": Sample(1.0 * (np.arange(users) < hits), hits, 500)},
    }
    assert tables.differences(samples, "a")["verdict"].tolist() == [verdict]
