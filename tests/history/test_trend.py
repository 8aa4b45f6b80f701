"""Creep, and the cases behind it."""

import numpy as np
import pytest
import statsmodels.api as sm

from flipgate.stats.trend_levels import Scatter, fall_p, run_levels
from tests.evals import arm, name
from tests.history.mains import FLAKY, STEADY, add, day, history_of, noisy, sha, shown

STEP = [0] * 8 + [25] * 6


def creep(runs, **config):
    return shown(runs, **config).metrics[0].creep


def test_levels_are_the_least_squares_fit_of_runs_and_cases():
    rng = np.random.default_rng(0)
    scores = np.where(rng.random((6, 12)) < 0.3, np.nan, rng.random((6, 12)))
    run, case = np.nonzero(~np.isnan(scores))
    fit = sm.OLS(scores[run, case], np.hstack([np.eye(6)[run], np.eye(12)[case, 1:]])).fit().params
    assert run_levels(scores) == pytest.approx(fit[:6] + fit[6:].sum() / 12)


def test_the_slopes_p_value_is_a_regressions():
    levels = np.random.default_rng(0).normal(-0.05 * np.arange(20), 0.15)
    fit = sm.OLS(levels, sm.add_constant(np.arange(20))).fit()
    # With no gaps between runs the variance is the one given, and the one degree of freedom makes t a Cauchy variable.
    scatter = Scatter(np.full(19, np.nan), fit.scale)
    assert fall_p(levels, np.ones(20), scatter) == pytest.approx((0.5 + np.arctan(fit.tvalues[1]) / np.pi) / 0.75)


def test_a_step_is_put_at_its_commit_with_the_cases_that_broke():
    report = shown(noisy(STEP))
    found = report.metrics[0].creep
    assert (found.shape, found.last_good, found.first_bad, found.cause) == ("step", sha(7), sha(8), "commit")
    assert found.earlier - found.later == pytest.approx(0.05, abs=0.015)
    assert [(each.code, each.level) for each in report.findings] == [("creep", "warn")]
    assert sha(7)[:7] in report.findings[0].message and sha(8)[:7] in report.findings[0].message
    assert {case.id for case in report.broken_cases if case.commit == sha(8)} == set(map(name, range(25)))
    assert len(report.broken_cases) <= 26
    assert {case.id for case in report.flaky_cases} <= set(map(name, range(STEADY, STEADY + FLAKY)))
    assert len(report.flaky_cases) >= FLAKY - 2


def test_twelve_small_losses_are_gradual():
    report = shown(noisy([round(4.6 * week) for week in range(13)]))
    assert report.metrics[0].creep.shape == "gradual"
    assert "gradual" in report.findings[0].message


def test_a_new_snapshot_is_told_from_a_commit():
    def served(switch):
        return [arm(row, setup={"served_model": ["ab"[run >= switch]]}) for run, row in enumerate(noisy(STEP))]

    assert creep(served(8)).cause == "model"
    assert "model changed from a to b" in shown(served(8)).findings[0].message
    assert creep(served(4)).cause == "commit"


@pytest.mark.parametrize(
    "broken",
    [
        pytest.param([0] * 20, id="unchanged"),
        pytest.param([40] * 10 + [0] * 10, id="better"),
        pytest.param([0] * 10 + [40] * 8 + [0] * 2, id="made good"),
        pytest.param([0] * 10 + [80] * 8 + [0], id="made good by the last commit"),
        pytest.param([40] * 3 + [0] * 9 + [40] * 8, id="a rise given back"),
        pytest.param([0] * 19 + [300], id="an outage, last"),
        pytest.param([0] * 16 + [300, 300, 0, 0], id="an outage"),
        pytest.param([0] * 6 + [300] + [0] * 13, id="a commit that was forced away"),
    ],
)
def test_what_is_no_creep(broken):
    assert shown(noisy(broken)).findings == []


def test_broken_runs_are_no_creep_and_hide_none():
    runs = list(noisy([0] * 10))
    report = shown([*runs, [0] * 250, [None] * 300 + [0] * 200])
    assert report.findings == []
    assert report.metrics[0].values[-2:] == [None, None]
    runs = list(noisy(STEP))
    assert creep([*runs[:3], [0] * 500, *runs[3:], [None] * 500]).first_bad == sha(9)


def test_a_last_run_that_collapsed_is_pointed_out():
    assert "The latest run is far worse" in shown(noisy([0] * 9 + [100])).notes[0]


def test_hard_new_cases_are_no_creep_and_easy_ones_hide_none():
    def grown(broken, new):
        return [[*row, *[new] * (40 * run)] for run, row in enumerate(noisy(broken))]

    assert creep(grown([0] * 14, 0)) is None
    assert creep(grown(STEP, 1)).first_bad == sha(8)


def test_cases_that_were_made_harder_are_no_creep():
    content = np.arange(1, 501, dtype=np.uint64)
    edited = np.where(content <= 25, content + 1000, content)
    assert creep([arm(row, content=edited if run >= 8 else content) for run, row in enumerate(noisy(STEP))]) is None


def test_a_renamed_metric_hides_none():
    report = shown([arm({"score" if run < 11 else "accuracy": row}) for run, row in enumerate(noisy(STEP))])
    assert [(line.name, line.formerly, line.creep.first_bad) for line in report.metrics] == [
        ("accuracy", ["score"], sha(8))
    ]


@pytest.mark.parametrize("since", [sha(8), sha(8)[:7], f"{day(8):%Y-%m-%d}"])
def test_creep_since_accepts_a_level(since):
    history = history_of(noisy(STEP))
    report = shown(history, creep_since=since)
    assert (report.since, report.findings, report.broken_cases) == (8, [], [])
    for number, row in enumerate(noisy([60] * 3, seed=1), 14):
        history = add(history, row, number)
    assert creep(history, creep_since=since).first_bad == sha(14)


def test_an_unknown_creep_since_hides_nothing():
    assert "creep_since is deadbeef" in shown(noisy(STEP), creep_since="deadbeef").findings[0].message


def test_the_config_applies():
    assert creep(noisy(STEP), min_effect=0.08) is None
    assert creep(noisy(STEP), min_effect="20%") is None
    assert creep(noisy(STEP), min_effect="2%")
    assert creep(noisy(STEP), metrics={"score": {"direction": "lower"}}) is None
    assert shown(noisy(STEP), levels={"creep": "note"}).verdict == "pass"


def test_a_graded_metric_on_which_lower_is_better():
    rng = np.random.default_rng(0)
    seconds = rng.uniform(1, 3, 200) + rng.normal(0, 0.2, (12, 200)) + 0.15 * (np.arange(12) >= 7)[:, None]
    found = creep(seconds, metrics={"score": {"direction": "lower"}})
    assert (found.first_bad, found.later - found.earlier) == (sha(7), pytest.approx(0.15, abs=0.03))


@pytest.mark.parametrize(("worse", "better", "crept"), [(1, 0, False), (6, 0, True), (12, 9, False)])
def test_a_deterministic_eval(worse, better, crept):
    before, after = [1] * 400 + [0] * 100, [0] * worse + [1] * (400 - worse + better) + [0] * (100 - better)
    assert bool(creep([before] * 10 + [after] * 10)) == crept


def test_a_slice_that_fell_while_another_rose():
    runs = noisy([0] * 8 + [20] * 8)
    runs[8:, -20:] = 1
    topic = ["refunds"] * 40 + ["other"] * 460
    report = shown([arm(row, fields={"topic": topic}) for row in runs], slice_by="topic")
    assert [(each.code, each.slice) for each in report.findings] == [("creep", "refunds")]
    assert {part.name: part.values[-1] for part in report.metrics[0].slices}["refunds"] == 0.5


@pytest.mark.parametrize("runs", [[], [[None] * 5], [[1]], [[1, 0]] * 3, [[0]] * 6])
def test_short_and_empty_histories(runs):
    report = shown(runs)
    assert (len(report.runs), report.verdict) == (len(runs), "pass")


def test_flaky_cases_are_seldom_said_to_have_broken_in_a_short_history():
    assert sum(bool(shown(noisy([0] * 6, seed)).broken_cases) for seed in range(40)) <= 3
