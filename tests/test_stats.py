import numpy as np
import pytest
from scipy import stats

from legible.stats import bootstrap, pearson, spearman


def test_interval_of_a_mean_matches_students():
    values = np.random.default_rng(0).normal(size=400)
    ours = bootstrap(values, groups=range(400), draws=4000)
    assert ours[1:] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval(), abs=0.008)


def test_copies_within_a_group_do_not_narrow_the_interval():
    values = np.random.default_rng(0).normal(size=50)
    copied = bootstrap(values.repeat(4), groups=np.arange(50).repeat(4))
    assert copied == pytest.approx(bootstrap(values, groups=range(50)))


def test_columns_are_resampled_together():
    values = np.random.default_rng(0).normal(scale=100, size=30)
    gap = bootstrap(values + 1, values, groups=range(30), statistic=lambda a, b: a.mean() - b.mean())
    assert gap == pytest.approx((1, 1, 1))


def test_one_group_has_no_interval():
    assert bootstrap([1, 3], groups=["a", "a"]) == pytest.approx((2, np.nan, np.nan), nan_ok=True)


def test_correlations_match_scipy():
    x, y = np.random.default_rng(0).integers(5, size=(2, 40))
    assert pearson([*x, np.nan], [*y, 1]) == pytest.approx(stats.pearsonr(x, y).statistic)
    assert spearman(x, y) == pytest.approx(stats.spearmanr(x, y).statistic)
    assert np.isnan(pearson(x, np.ones(40)))
