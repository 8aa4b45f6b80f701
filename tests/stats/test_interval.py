import itertools

import numpy as np
import pytest
from scipy import stats

from flipgate.stats.interval import interval


@pytest.mark.parametrize(("down", "up"), [(0.02, 0), (0.1, 0), (0.1, 0.02), (0.2, 0.1), (0.3, 0.3), (0.6, 0.05)])
def test_it_covers_93_percent_at_30_cases_by_enumeration(down, up):
    coverage = 0
    for worse, better in itertools.product(range(31), repeat=2):
        if (same := 30 - worse - better) >= 0:
            low, high = interval(np.repeat([-1.0, 1.0, 0.0], [worse, better, same]), 1)
            if low <= up - down <= high:
                coverage += stats.multinomial.pmf([worse, better, same], 30, [down, up, 1 - down - up])
    assert coverage >= 0.93


@pytest.mark.parametrize("difference", [0.0, -1.0, 0.25])
@pytest.mark.parametrize("cases", [1, 30, 1000])
def test_it_is_never_of_zero_width(difference, cases):
    low, high = interval(np.full(cases, difference), 1)
    assert low <= difference <= high
    assert low < high


def test_it_nears_the_t_interval_on_many_graded_cases():
    differences = np.random.default_rng(0).normal(-0.02, 0.1, 2000)
    assert interval(differences, 1) == pytest.approx(stats.ttest_1samp(differences, 0).confidence_interval(), abs=1e-4)


def test_copies_within_a_cluster_add_no_certainty():
    differences = np.random.default_rng(0).normal(-0.02, 0.1, 40)
    assert interval(np.repeat(differences, 10), 1, np.arange(400) // 10) == pytest.approx(interval(differences, 1))
