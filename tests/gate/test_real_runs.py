"""Published results. The expected counts come from the files, read with the csv module."""

import csv
import itertools

import pytest

import flipgate


def scores(path):
    with path.open(newline="") as file:
        return {row["case_id"]: float(row["score"]) for row in csv.DictReader(file)}


def judged(folder, baseline, candidate, **options):
    return flipgate.compare(folder / f"{baseline}.csv", folder / f"{candidate}.csv", config={}, floor=False, **options)


def test_the_published_gpt_4_regression_blocks(shared):
    folder = shared / "real/llmdrift"
    before, after = scores(folder / "gpt-4-0314.csv"), scores(folder / "gpt-4-0613.csv")
    report = judged(folder, "gpt-4-0314", "gpt-4-0613")
    assert report.verdict == "block"
    assert report.metrics[0].worse_ids == sorted(case for case in before if after[case] < before[case])
    assert report.metrics[0].better_ids == sorted(case for case in before if after[case] > before[case])


def test_gpt_3_5_passes_overall_and_blocks_on_its_composite_slice(shared):
    arms = shared / "real/llmdrift", "gpt-3.5-turbo-0301", "gpt-3.5-turbo-0613"
    assert judged(*arms).verdict == "pass"
    report = judged(*arms, slice_by="slice")
    assert (report.verdict, report.findings[0].code, report.findings[0].slice) == (
        "block",
        "slice-regression",
        "composite",
    )
    composite = next(each for each in report.metrics[0].slices if each.name == "composite")
    assert (composite.baseline, composite.candidate) == pytest.approx((0.844, 0.656))


def test_a_drop_with_repeats_on_both_sides_blocks(shared):
    report = judged(shared / "real/llm-stability", "gpt-3.5-turbo", "gpt-3.5-finetuned")
    assert report.verdict == "block"
    assert (report.metrics[0].baseline, report.metrics[0].candidate) == pytest.approx((0.928, 0.547), abs=5e-4)


@pytest.mark.parametrize(
    ("name", "churn"), [("llm-stability/gpt-4o-strict-json.csv", 0.106), ("tau-bench-airline/gpt-4o.csv", 0.293)]
)
def test_no_two_runs_of_one_system_block(shared, tmp_path, name, churn):
    path = shared / "real" / name
    header, *rows = path.read_text().splitlines(keepends=True)
    runs = []
    for run in sorted({row.split(",")[1] for row in rows}):
        runs.append(tmp_path / f"{len(runs)}.csv")
        runs[-1].write_text(header + "".join(row for row in rows if row.split(",")[1] == run))
    whole = flipgate.measure_floor(path, config={}).metrics["score"]
    assert whole.churn / len(whole.cases) == pytest.approx(churn, abs=5e-4)
    for pair in itertools.permutations(runs, 2):
        floor = flipgate.measure_floor(*(run for run in runs if run not in pair), config={})
        assert flipgate.compare(*pair, floor=floor, config={}).verdict != "block"
