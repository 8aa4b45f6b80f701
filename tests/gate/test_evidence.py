"""The config's say in what is a regression."""

import math

import numpy as np
import pytest
from scipy import stats

from flipgate import ConfigError, InputError
from tests.evals import arm, compare, flipped, floor_of, levels, rerun, steady

FLOOR = floor_of(steady(), rerun())
LATENCY = [100.0 + case for case in range(60)]


def test_lower_is_better_turns_the_verdict_round_but_not_the_delta():
    slower = [value + 20 for value in LATENCY]
    report = compare(LATENCY, slower, config={"metrics": {"score": {"direction": "lower"}}})
    (metric,) = report.metrics
    assert (report.verdict, metric.worse, metric.delta) == ("block", 60, pytest.approx(20))
    assert metric.interval[0] < 20 < metric.interval[1]
    assert levels(compare(LATENCY, slower)) == {"improvement": "note"}


@pytest.mark.parametrize(("direction", "worse", "better"), [("higher", 0, 20), ("lower", 20, 0)])
def test_pass_at_makes_pass_fail(direction, worse, better):
    config = {"metrics": {"score": {"direction": direction, "pass_at": 130}}}
    (metric,) = compare(LATENCY, [value + 20 for value in LATENCY], config=config).metrics
    assert (metric.kind, metric.worse, metric.better) == ("pass-fail", worse, better)


def test_a_difference_within_the_tolerance_is_none():
    assert compare(LATENCY, [value - 0.001 for value in LATENCY]).metrics[0].same == 60
    lower = [value - 0.5 for value in LATENCY]
    assert compare(LATENCY, lower).verdict == "block"
    assert compare(LATENCY, lower, config={"metrics": {"score": {"tolerance": 0.5}}}).metrics[0].same == 60


@pytest.mark.parametrize(("min_effect", "verdict"), [(0.024, "block"), (0.025, "pass")])
def test_min_effect_must_be_reached(min_effect, verdict):
    assert compare(steady(), flipped(steady(), 12), config={"min_effect": min_effect}).verdict == verdict


@pytest.mark.parametrize(("worse", "verdict"), [(11, "warn"), (12, "block")])
def test_the_churn_rule_needs_more_than_the_churn(worse, verdict):
    report = compare(steady(), flipped(steady(), worse), floor=FLOOR, config={"floor_rule": "churn"})
    assert (report.verdict, report.metrics[0].floor.limit) == (verdict, 11)


def test_the_limit_follows_the_repeats():
    report = compare(np.column_stack([steady()] * 4), np.column_stack([steady()] * 2), floor=FLOOR)
    assert report.metrics[0].floor.limit == pytest.approx(3 * math.sqrt(5.5 * (1 / 4 + 1 / 2)))


def test_only_the_baselines_repeats_serve_as_a_floor():
    noisy = np.column_stack([steady(), rerun()])
    assert compare(noisy, steady()).metrics[0].floor.limit == pytest.approx(3 * math.sqrt(5.5 * 1.5))
    assert compare(steady(), noisy).metrics[0].floor.limit == 0


def test_a_case_that_the_floor_has_not_seen_takes_the_mean_variance():
    more = steady() + [1] * 500
    report = compare(more, more, floor=FLOOR)
    assert report.metrics[0].floor.sigma == pytest.approx(math.sqrt(22))
    assert levels(report) == {"floor-stale": "warn"}


def test_holm_runs_over_the_gated_metrics_only():
    before = {"a": steady(), "b": steady(), "c": steady()}
    after = before | {"a": flipped(steady(), 8)}
    assert compare(before, after).metrics[0].p_adjusted == pytest.approx(3 / 256)
    assert compare(before, after).verdict == "warn"
    assert compare(before, after, config={"metrics": {"c": {"gate": False}}}).verdict == "block"
    assert compare(before, after, config={"metrics": {"a": {"gate": False}}}).verdict == "pass"
    assert compare(before, after, config={"metrics": {"a": {"gate": False}}}, metrics="a").verdict == "block"


def test_an_unknown_metric_names_the_nearest():
    with pytest.raises(ConfigError, match="Did you mean 'score'"):
        compare(steady(), steady(), metrics="scores")


def test_a_slice_blocks_where_the_average_hides_it():
    topics = [["billing", "urgent"]] * 20 + [["other"]] * 477 + [["tiny"]] * 3
    baseline = arm(steady(), fields={"topic": topics})
    report = compare(baseline, flipped(steady(), 12, 12), slice_by="topic")
    slices = {each.name: each for each in report.metrics[0].slices}
    assert [each.slice for each in report.findings if each.code == "slice-regression"] == ["billing", "urgent"]
    assert slices["billing"].p_adjusted == pytest.approx(2 * 3 * 0.5**12)
    assert not slices["tiny"].tested


def test_slices_take_half_of_alpha():
    baseline = arm(steady(), fields={"topic": ["a", "b"] * 250})
    assert compare(baseline, flipped(steady(), 7), slice_by="topic").metrics[0].p_adjusted == pytest.approx(2 / 128)


def test_a_candidate_cannot_hide_a_case_by_retagging_it():
    baseline = arm(steady(), fields={"topic": ["a"] * 20 + ["b"] * 480})
    candidate = arm(flipped(steady(), 12, 12), fields={"topic": ["b"] * 500})
    assert levels(compare(baseline, candidate, slice_by="topic"))["slice-regression"] == "block"


def test_a_field_that_no_case_has_is_an_error():
    with pytest.raises(ConfigError, match="no case has a value for 'topic'"):
        compare(steady(), steady(), slice_by="topic")


def test_a_cluster_counts_once():
    baseline = arm(steady(), fields={"thread": [case // 10 for case in range(500)]})
    report = compare(baseline, flipped(steady(), 30), cluster_by="thread", floor=FLOOR)
    assert (report.metrics[0].p_value, report.recheck.advised) == (pytest.approx(1 / 8), False)
    assert report.verdict != "block"


def test_a_case_without_a_cluster_is_named():
    with pytest.raises(InputError, match="case-0499"):
        compare(arm(steady(), fields={"thread": ["a"] * 499 + [None]}), steady(), cluster_by="thread")


def test_repeats_do_not_prove_a_claim_about_traffic():
    before, after = (np.column_stack([scores] * 5) for scores in (steady(), flipped(steady(), 3)))
    assert compare(before, after).metrics[0].p_value == pytest.approx(math.comb(10, 5) ** -3)
    report = compare(before, after, claim="traffic")
    assert (report.claim, report.verdict, report.metrics[0].p_value) == ("traffic", "pass", pytest.approx(1 / 8))


def test_a_majority_vote_fails_a_tie():
    before, after = [[1, 1, 1, 0]] * 30, [[1, 1, 0, 0]] * 8 + [[0, 1, 1, 1]] * 21 + [[1] * 4]
    (metric,) = compare(before, after, config={"reduce": "majority"}).metrics
    assert (metric.worse, metric.better, metric.p_value) == (8, 0, pytest.approx(stats.binom.sf(7, 8, 0.5)))


def test_a_graded_vote_is_the_median():
    (metric,) = compare([[1, 4, 5]] * 9, [[3, 3, 5]] * 9, config={"reduce": "majority"}).metrics
    assert (metric.baseline, metric.candidate) == (4, 3)


def test_a_vote_needs_equally_many_runs():
    with pytest.raises(ConfigError, match="equally many runs"):
        compare([[1, 1, 1]] * 9, [1] * 9, config={"reduce": "majority"})


def test_levels_change_the_verdict():
    assert compare(steady(), flipped(steady(), 62), config={"levels": {"regression": "warn"}}).verdict == "warn"
    config = {"levels": {"possible-regression": "block"}}
    assert compare(steady(), flipped(steady(), 9), floor=FLOOR, config=config).verdict == "block"


@pytest.mark.parametrize(("cases", "blockable"), [(6, False), (7, True)])
def test_detectable_is_null_when_nothing_could_block(cases, blockable):
    report = compare([1] * cases, [1] * cases)
    assert (report.metrics[0].detectable is not None) == blockable
    assert levels(report) == {"underpowered": "warn"}


def test_detectable_without_noise_is_where_seven_cases_break_four_times_in_five():
    drop = compare([1] * 500, [1] * 500).metrics[0].detectable
    assert stats.binom.sf(6, 500, drop) == pytest.approx(0.8, abs=0.01)


def test_an_error_does_not_tip_a_vote():
    rng = np.random.default_rng(0)
    before, after = ((rng.random((500, 3)) < 0.8).astype(float) for _ in range(2))
    after[:, 2] = np.nan
    report = compare(before, after, config={"reduce": "majority"})
    passes = [scores[:, :2].all(axis=1) for scores in (before, after)]
    assert report.metrics[0].worse == (passes[0] & ~passes[1]).sum()
    assert "regression" not in levels(report)


@pytest.mark.parametrize("wild", [3e4, 1e9])
def test_one_wild_score_does_not_hide_the_rest(wild):
    before = [1 + case / 2500 for case in range(500)]
    after = [wild] + [value + 0.8 for value in before[1:]]
    report = compare(before, after, config={"metrics": {"score": {"direction": "lower"}}})
    assert (report.verdict, report.metrics[0].worse) == ("block", 500)


def test_a_score_with_no_end_can_always_fall_far_enough():
    report = compare(LATENCY, LATENCY, config={"min_effect": 500, "metrics": {"score": {"direction": "lower"}}})
    assert (report.verdict, report.metrics[0].detectable) == ("pass", pytest.approx(500, rel=0.01))


def test_results_that_are_read_cannot_be_selected_from():
    with pytest.raises(ConfigError, match="already read"):
        compare(steady(), steady(), candidate_select={"model": "a"})
