import numpy as np
import pytest

from flipgate import ConfigError
from tests.evals import arm, compare, flipped, floor_of, levels, name, rerun, steady

FLOOR = floor_of(steady(), rerun())
SUSPECT = flipped(steady(), 9, 1)
LISTED = [*range(9), 499]


def fresh(scores, only=LISTED, **extra):
    return arm(np.column_stack([scores] * 3), source="fresh", only=only, **extra)


def rechecked(after, *, before=None, candidate=SUSPECT, floor=FLOOR, **options):
    before = before or fresh(steady())
    return compare(steady(), candidate, floor=floor, recheck_baseline=before, recheck_candidate=after, **options)


def test_it_lists_the_cases_that_moved_either_way():
    recheck = compare(steady(), SUSPECT, floor=FLOOR).recheck
    assert (recheck.advised, recheck.ids, recheck.calls) == (True, list(map(name, LISTED)), 60)


@pytest.mark.parametrize(
    ("worse", "better", "options"), [(9, 6, {}), (62, 18, {}), (9, 1, {"claim": "traffic"}), (95, 75, {})]
)
def test_it_is_not_advised_for_noise_a_block_traffic_or_too_many_cases(worse, better, options):
    assert not compare(steady(), flipped(steady(), worse, better), floor=FLOOR, **options).recheck.advised


def test_the_fresh_attempts_alone_confirm_a_drop():
    report = rechecked(fresh(flipped(steady(), 2)))
    assert levels(report) == {"regression": "block"}
    assert report.metrics[0].recheck.p_value == pytest.approx(1 / 20**2)


def test_a_drop_that_does_not_come_back_is_cleared():
    assert compare(steady(), SUSPECT, floor=FLOOR).verdict == "warn"
    report = rechecked(fresh(steady()))
    assert (report.verdict, levels(report)) == ("pass", {"possible-regression": "note"})


def test_between_the_two_levels_the_warning_stays():
    assert levels(rechecked(fresh(flipped(steady(), 1)))) == {"possible-regression": "warn"}


@pytest.mark.parametrize(("worse", "verdict"), [(4, "warn"), (5, "block")])
def test_min_effect_is_spread_over_all_the_cases(worse, verdict):
    assert rechecked(fresh(flipped(steady(), worse)), config={"min_effect": 0.01}).verdict == verdict


def test_under_drift_the_fresh_drop_must_clear_the_limit():
    drifting = floor_of(steady(), flipped(steady(), 12), steady(), allow_drift=True)
    assert rechecked(fresh(SUSPECT), floor=drifting).metrics[0].recheck.outcome == "undecided"


def test_it_never_lifts_a_block():
    report = rechecked(fresh(steady()), candidate=flipped(steady(), 62))
    assert levels(report) == {"regression": "block", "recheck-ignored": "note"}


def test_one_that_was_not_advised_is_ignored():
    assert levels(rechecked(fresh(SUSPECT), candidate=steady())) == {"recheck-ignored": "note"}


def test_cases_that_were_not_listed_do_not_count():
    everything = range(500)
    after = fresh(steady()[:100] + [0] * 400, everything)
    assert rechecked(after, before=fresh(steady(), everything)).verdict == "pass"


@pytest.mark.parametrize(
    "after",
    [fresh(steady(), LISTED[2:]), fresh(flipped(steady(), 2, to=None)), fresh(steady(), cached=np.ones(30, bool))],
)
def test_a_partial_or_cached_one_is_incomplete(after):
    assert levels(rechecked(after))["incomplete"] == "block"


def test_nine_tenths_is_enough():
    assert rechecked(fresh(steady(), LISTED[1:])).verdict == "pass"


def test_it_needs_both_arms():
    with pytest.raises(ConfigError, match="both arms"):
        compare(steady(), SUSPECT, recheck_candidate=fresh(steady()))


@pytest.mark.parametrize(("errors", "level"), [(1, "note"), (9, "warn")])
def test_errors_that_could_hide_the_drop_warn(errors, level):
    erring = flipped(steady(), errors, to=None)
    after = arm(np.column_stack([steady(), erring, erring]), source="fresh", only=LISTED)
    assert levels(rechecked(after))["unscored"] == level


def test_a_recheck_of_another_model_warns():
    candidate = arm(SUSPECT, setup={"model": ["new"]})
    assert levels(rechecked(fresh(steady(), setup={"model": ["old"]}), candidate=candidate))["setup-changed"] == "warn"


def test_a_folder_that_holds_the_first_run_is_incomplete():
    assert levels(rechecked(fresh(steady()), candidate=arm(SUSPECT, source="fresh/1.jsonl")))["incomplete"] == "block"
