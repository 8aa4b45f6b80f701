import json
import math
import shutil
from pathlib import Path

import pytest

import flipgate
from tests.reading.helpers import FIXTURES, attempts, codes, load, moves, refusal, scores, write

FOLDER = FIXTURES / "lm-eval"
STAMP = "2026-01-01T00-00-00.000000"


def rows(arm):
    return load(next((FOLDER / arm).glob("*/samples_*")))


def test_without_an_id_in_the_documents_they_pair_by_hash():
    for arm in ("baseline", "candidate"):
        write(f"{arm}.jsonl", [row | {"doc": {"question": row["doc"]["question"]}} for row in rows(arm)])
    report = flipgate.compare("baseline.jsonl", "candidate.jsonl")
    assert moves(report) == (30, 6, 1) and "paired-by-content" in codes(report)


def test_samples_saved_as_one_json_list():
    assert scores(write("list.json", rows("baseline"))) == scores(FOLDER / "baseline")


def test_tasks_on_the_same_documents_stay_apart():
    results = flipgate.read(FOLDER / "extra/baseline_two_tasks")
    assert (len(results.ids), len(results.runs), results.notes) == (60, 1, [])
    assert {id.partition("/")[0] for id in attempts(results, "acc,none")} == {"support_sums_mc"}
    assert results.selectors[0] == {"doc_id": 0, "task": "support_sums_mc"}
    alone = scores(FOLDER / "extra/baseline_two_tasks", "acc", select={"task": "support_sums_mc"}, metrics="acc")
    assert sum(alone.values()) == 24


def test_a_missing_task_or_a_cut_file_is_a_gap():
    shutil.copytree(FOLDER / "extra/baseline_two_tasks", "run")
    next(Path("run").glob("*/samples_support_sums_mc_*")).unlink()
    assert "no samples file: support_sums_mc" in flipgate.read("run").gaps[0]
    assert not flipgate.read("run", select={"task": "support_sums_rep"}).gaps
    samples = next(Path("run").glob("*/samples_*"))
    lines = samples.read_text().splitlines(keepends=True)
    assert "filter flexible-extract, and holds 20" in flipgate.read(write(samples, "".join(lines[:50]))).gaps[0]
    assert (
        "30 documents in its results file, and holds 20" in flipgate.read(write(samples, "".join(lines[:20]))).gaps[0]
    )


def test_no_report_replaces_the_totals_beside_a_samples_file(cli):
    shutil.copytree(FOLDER / "baseline", "run")
    samples, totals = (next(Path("run").glob(f"*/{start}_*")) for start in ("samples", "results"))
    before = totals.read_bytes()
    result = cli("show", samples, "--json", totals)
    assert (result.exit_code, totals.read_bytes()) == (2, before) and "is also an input" in result.stderr


def test_totals_alone_say_how_to_get_samples():
    totals = next((FOLDER / "baseline").glob("*/results_*"))
    assert "name its folder" in refusal(totals).fix
    assert "--log_samples" in refusal(write(totals.name, totals.read_bytes())).fix


def test_directions_and_metrics_that_are_not_plain_scores():
    values = {"toxicity": 0.2, "perplexity": -3.0, "bits_per_byte": [-8 * math.log(2), 4], "bleu": [["a"], "b"]}
    write(
        f"run/samples_t_{STAMP}.jsonl", [{"doc_id": 0, "doc": {}, "filtered_resps": [], "metrics": [*values], **values}]
    )
    higher = {"t": {"toxicity": False, "perplexity": False, "bits_per_byte": False}}
    write(f"run/results_{STAMP}.json", {"results": {}, "configs": {"t": {}}, "higher_is_better": higher})
    results = flipgate.read("run")
    assert {name: (metric.direction, metric.values[0]) for name, metric in results.metrics.items()} == {
        "toxicity,none": ("lower", 0.2),
        "perplexity,none": ("higher", -3),
        "bits_per_byte,none": ("lower", pytest.approx(2)),
    }
    assert "bleu" in results.notes[0]


def test_files_that_were_joined_are_refused():
    joined = "".join(json.dumps(row) + "\n" for row in rows("baseline") * 2)
    assert refusal(write("joined.jsonl", joined)).line == 61


def test_an_id_that_documents_share_is_not_used():
    shared = [row | {"doc": row["doc"] | {"qid": "same"}} for row in rows("baseline")]
    assert set(scores(write("r.jsonl", shared))) == set(map(str, range(30)))
