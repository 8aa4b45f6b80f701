"""The examples of docs/rule.md, from files, through the command line."""

import json

import numpy as np
import pytest

from tests.evals import compare, flipped, levels, name, rerun, steady, write


@pytest.fixture
def judged(cli, tmp_path):
    write(tmp_path / "baseline.jsonl", steady())
    assert cli("floor", "baseline.jsonl", write(tmp_path / "rerun.jsonl", rerun())).exit_code == 0

    def judge(candidate):
        result = cli("compare", "baseline.jsonl", candidate, "--json", "-")
        report = json.loads(result.stdout)
        assert result.exit_code == (report["verdict"] == "block")
        return report, {finding["code"]: finding["level"] for finding in report["findings"]}

    return judge


@pytest.mark.parametrize(
    ("worse", "better", "p_value", "mcnemar_p", "verdict", "findings"),
    [
        (9, 6, 0.304, 0.606, "pass", {}),
        (9, 0, 0.00195, 0.00766, "warn", {"possible-regression": "warn"}),
        (12, 0, 0.000244, 0.00150, "block", {"regression": "block"}),
        (39, 41, 0.631, 0.911, "warn", {"behaviour-shift": "warn"}),
        (62, 18, 4.07e-7, 1.53e-6, "block", {"regression": "block"}),
        (18, 62, 1.00, 1.53e-6, "pass", {"improvement": "note", "behaviour-shift": "note"}),
    ],
)
def test_counts(judged, tmp_path, worse, better, p_value, mcnemar_p, verdict, findings):
    report, found = judged(write(tmp_path / "candidate.jsonl", flipped(steady(), worse, better)))
    (metric,) = report["metrics"]
    assert (report["verdict"], found) == (verdict, findings)
    assert (metric["worse"], metric["better"], metric["same"]) == (worse, better, 500 - worse - better)
    assert metric["worse_ids"] == [name(case) for case in range(worse)]
    assert (metric["p_value"], metric["mcnemar_p"]) == pytest.approx((p_value, mcnemar_p), rel=5e-3)
    assert (metric["baseline"], metric["delta"]) == pytest.approx((0.84, (better - worse) / 500))
    floor = metric["floor"]
    assert (floor["churn"], floor["sigma"], floor["limit"]) == pytest.approx((11, 3.32, 9.95), abs=5e-3)


def test_null_scores_block(judged, tmp_path):
    _, found = judged(write(tmp_path / "candidate.jsonl", flipped(steady(), 15, to=None)))
    assert found["incomplete"] == "block"


def test_missing_rows_block(judged, tmp_path):
    path = write(tmp_path / "candidate.jsonl", steady())
    path.write_text("".join(path.read_text().splitlines(keepends=True)[15:]))
    report, found = judged(path)
    assert (found, report["cases"]["removed"]) == ({"cases-removed": "block"}, 15)


def test_nine_and_none_blocks_with_no_floor():
    assert levels(compare(steady(), flipped(steady(), 9))) == {"regression": "block"}


def test_five_runs_each():
    def runs(rates):
        return np.column_stack([steady(200, round(rate * 200)) for rate in rates])

    before, after = [0.820, 0.835, 0.815, 0.845, 0.825], [0.790, 0.810, 0.800, 0.785, 0.805]
    (metric,) = compare(runs(before), runs(after)).metrics
    baseline, candidate = metric.runs.baseline, metric.runs.candidate
    assert baseline.rates + candidate.rates == pytest.approx(before + after)
    figures = (baseline.mean, baseline.sd, candidate.mean, candidate.sd, metric.delta)
    assert figures == pytest.approx((0.828, 0.0120, 0.798, 0.0104, -0.03), abs=5e-5)
    assert metric.runs.standard_error == pytest.approx(0.007, abs=2e-4)
