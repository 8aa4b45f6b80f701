"""A quick, seeded part of the calibration benchmark. docs/calibration.md has the whole."""

import pytest

from benchmarks.calibration import simulated
from benchmarks.calibration.simulated import World
from benchmarks.calibration.tally import Row, run
from flipgate import Policy
from flipgate.gate.planning import make_plan
from flipgate.gate.suite import assumed_suite

UNCHANGED = [
    World(cases=30, churn=0.3),
    World(cases=200, churn=0.3),
    World(cases=200, churn=0.3, floor_runs=0),
    World(cases=200, floor_runs=2),
    World(cases=200, repeats=(5, 1)),
    World(cases=100, scores="five levels"),
    World(cases=200, churn=0.3, metrics=2, slices=3),
]


def test_unchanged_systems_are_rarely_blocked_or_warned():
    tally = run(Row("unchanged", simulated.gates, UNCHANGED, 200))
    assert tally.share("flipgate").value <= 0.01
    assert tally.share("recheck").value <= 0.012
    assert tally.share("warned").value <= 0.07
    assert tally.share("threshold").value > 0.2


def test_the_detectable_drop_is_blocked_about_four_times_in_five():
    worlds = [World(cases=200, even=True), World(churn=0.02, even=True), World(cases=200, repeats=(3, 3), even=True)]
    assert 0.75 <= run(Row("detectable", simulated.at_detectable, worlds, 250)).share("flipgate").value <= 0.85


def test_the_plan_foretells_what_the_recheck_catches_and_costs():
    world = World(cases=300)
    suite = assumed_suite(world.cases, world.rate, world.churn, Policy())
    planned = make_plan(suite, Policy(), effect=None, threshold=None, cost_per_call=None).options[-1]
    worse = run(Row("worse", simulated.gates, [World(cases=300, drop=planned.detectable)], 400))
    assert worse.share("recheck").value == pytest.approx(0.8, abs=0.06)
    extra = run(Row("same", simulated.gates, [world], 400)).mean("extra calls")
    assert extra.low <= planned.calls / 600 - 1 <= extra.high
