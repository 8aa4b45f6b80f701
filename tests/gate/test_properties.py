"""Seeded properties of the whole path from files to reports."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import flipgate
from flipgate.cli import main
from tests.evals import arm, compare, floor_of, levels, repeated

SCALES = [st.sampled_from([0, 1]), st.integers(1, 5), st.floats(-1e6, 1e6).map(lambda score: round(score, 3))]


@st.composite
def arms(draw, errors=True):
    scores, cases = draw(st.sampled_from(SCALES)), draw(st.integers(1, 25))
    scores = st.one_of(scores, scores, scores, st.none()) if errors else scores
    return [
        [
            {"case_id": f"c{case}", "run": run, "score": draw(scores), "topic": f"t{case % 3}"}
            for run in range(draw(st.integers(1, 3)))
            for case in range(cases)
        ]
        for _ in range(2)
    ]


CONFIGS = st.sampled_from(
    [{}, {"slice_by": "topic"}, {"cluster_by": "topic"}, {"claim": "traffic"}, {"floor_rule": "churn"}]
)


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def report_of(baseline, candidate, config):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("baseline.jsonl", "candidate.jsonl")]
        for path, rows in zip(paths, (baseline, candidate), strict=True):
            path.write_text(lines(rows))
        report = flipgate.compare(*paths, config=config, floor=False).to_json().replace(folder, "")
    return json.loads(report) | {"created": None}


@settings(max_examples=80)
@given(arms(), CONFIGS, st.randoms())
def test_row_order_changes_nothing(both, config, random):
    shuffled = [random.sample(rows, len(rows)) for rows in both]
    assert report_of(*shuffled, config) == report_of(*both, config)


@settings(max_examples=80)
@given(arms(errors=False), CONFIGS)
def test_swapping_the_arms_swaps_worse_and_better(both, config):
    (forward,), (backward,) = (report_of(*order, config)["metrics"] for order in (both, both[::-1]))
    assert (forward["worse_ids"], forward["better_ids"]) == (backward["better_ids"], backward["worse_ids"])
    assert forward["delta"] == pytest.approx(-backward["delta"])
    assert forward["mcnemar_p"] == backward["mcnemar_p"]
    assert forward["p_value"] + backward["p_value"] >= 0.95


@settings(max_examples=60)
@given(arms(errors=False), CONFIGS, st.randoms(), st.booleans())
def test_a_regression_never_passes_by_losing_its_rows(both, config, random, as_null):
    baseline = [row for row in both[0] if row["run"] == 0] + [
        {"case_id": f"d{case}", "run": 0, "score": 1e7, "topic": f"u{case}"} for case in range(200)
    ]
    lost = {f"d{case}" for case in random.sample(range(200), 15)}
    candidate = [row | {"score": None} if row["case_id"] in lost else row for row in baseline]
    candidate = candidate if as_null else [row for row in candidate if row["score"] is not None]
    assert report_of(baseline, candidate, config)["verdict"] == "block"


@settings(max_examples=150)
@given(arms(), st.lists(st.tuples(st.floats(0, 1), st.integers(0, 20), st.binary(max_size=6)), max_size=3))
def test_mangled_input_gives_a_report_or_a_clear_error(both, edits):
    data = lines(both[1]).encode()
    for place, length, insert in edits:
        start = int(place * len(data))
        data = data[:start] + insert + data[start + length :]
    with tempfile.TemporaryDirectory() as folder:
        baseline, candidate, config = (Path(folder, name) for name in ("a.jsonl", "b.jsonl", "flipgate.yml"))
        baseline.write_text(lines(both[0]))
        candidate.write_bytes(data)
        config.write_text("slice_by: topic")
        outputs = ["--json", "-", "--markdown", f"{folder}/report.md", "--html", f"{folder}/report.html"]
        result = CliRunner().invoke(main, ["compare", str(baseline), str(candidate), "--config", str(config), *outputs])
    if result.exit_code == 2:
        assert result.stderr.startswith("Error: ")
        assert "crashed" not in result.stderr
    else:
        assert result.exit_code == (json.loads(result.stdout)["verdict"] == "block")


@st.composite
def floors(draw, cases):
    """Of any size, scale, noise and drift, perhaps with stray values and broken runs."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.sampled_from([5, cases // 2, cases, 2 * cases])), draw(st.integers(2, 6))
    scores = rng.integers(0, 2, shape) if draw(st.booleans()) else rng.uniform(0, 1, shape)
    scores = scores * draw(st.sampled_from([1.0, 5.0, 100.0, 1e4]))
    scores[:, : draw(st.integers(0, shape[1] - 1))] *= draw(st.sampled_from([0, 0.5]))
    scores[: draw(st.integers(0, 3)), -1] = draw(st.sampled_from([7, -999, 1e12]))
    return floor_of(*scores.T, allow_drift=True)


COLLAPSES = [((1, 1), 0, "higher"), ((4, 5), 1, "higher"), ((0.6, 0.9), 0, "higher"), ((100, 200), 900, "lower")]


@settings(max_examples=100)
@given(
    floors(40), st.sampled_from(COLLAPSES), st.integers(1, 3), st.integers(1, 3), st.sampled_from(["spread", "churn"])
)
def test_a_collapse_of_every_case_blocks_under_any_floor(floor, collapse, baseline_runs, candidate_runs, floor_rule):
    good, bad, direction = collapse
    config = {"floor_rule": floor_rule, "metrics": {"score": {"direction": direction}}}
    baseline, candidate = repeated(good * 20, baseline_runs), repeated([bad] * 40, candidate_runs)
    assert levels(compare(baseline, candidate, floor=floor, config=config))["regression"] == "block"


@settings(max_examples=150)
@given(
    st.integers(0, 2**32),
    st.sampled_from([(0, 1), (1, 5), (20, 90)]),
    st.tuples(st.sampled_from([1, 3, 5]), st.sampled_from([1, 3])),
    st.sampled_from([0, 0.04]),
    st.sampled_from([0.3, 0.7, 1]),
    st.sampled_from([{}, {"slice_by": "topic"}, {"critical": "case-000?"}, {"claim": "traffic"}, {"min_effect": "5%"}]),
)
def test_turning_failures_into_errors_never_makes_a_block_a_pass(seed, ends, runs, error_rate, share_turned, config):
    rng, (failed, passed) = np.random.default_rng(seed), ends
    chances = np.where(rng.random((120, 1)) < 0.15, 0.7, 1.0)
    broken = rng.random((120, 1)) < rng.uniform(0.02, 0.15)
    before, after = (np.where(rng.random((120, n)) < chances, passed, failed).astype(float) for n in runs)
    after = np.where(broken, failed, after)
    before, after = (np.where(rng.random(each.shape) < error_rate, np.nan, each) for each in (before, after))
    baseline = arm(before, fields={"topic": ["a", "b", "c"] * 40})
    assume(compare(baseline, after, config=config).verdict == "block")
    turned = np.where((after == failed) & (rng.random(after.shape) < share_turned), np.nan, after)
    assert compare(baseline, turned, config=config).verdict != "pass"
