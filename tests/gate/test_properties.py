"""Seeded properties of the whole path from files to reports."""

import json
import tempfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import flipgate
from flipgate.cli import main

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
