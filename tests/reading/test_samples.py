"""Files that the real harnesses wrote, against the counts and totals that came with them."""

import json
import re

import pytest

import flipgate
from tests.reading.helpers import FIXTURES, codes, flagged, load, moves

HARNESSES = ("inspect", "promptfoo", "lm-eval", "deepeval", "pydantic-evals", "pytest-junit")


def pairs():
    for harness in HARNESSES:
        main = load(f"{harness}/expected.json")
        for number, pair in enumerate([main, main["a_a"], *main["other_pairs"]]):
            suffixes = (".json", ".jsonl", ".csv") if harness == "promptfoo" else ("",)
            yield from (pytest.param(harness, pair, suffix, id=f"{harness}-{number}{suffix}") for suffix in suffixes)


def short(ids):
    return sorted(id.removeprefix("support_sums_mc/").removeprefix("support_sums_rep/") for id in ids)


@pytest.mark.parametrize(("harness", "pair", "suffix"), list(pairs()))
def test_every_pair_gives_its_counts(request, harness, pair, suffix):
    names = [f"{harness}/{pair[arm].replace('.json', suffix or '.json')}" for arm in ("baseline", "candidate")]
    kept = all((FIXTURES / name).exists() for name in names)
    folder = FIXTURES if kept else request.getfixturevalue("shared") / "formats"
    columns = re.findall(r"promptIdx (\d)", pair.get("note", ""))
    selections = [{"promptIdx": column} for column in columns] or [None, None]

    report = flipgate.compare(
        *(folder / name for name in names), baseline_select=selections[0], candidate_select=selections[1]
    )

    metric = next(metric for metric in report.metrics if metric.name == pair["metric"].removeprefix("test "))
    assert (metric.paired, metric.unscored.candidate) == (pair["cases_paired"], pair["errored"])
    assert (short(metric.worse_ids), short(metric.better_ids)) == (pair["worse_ids"], pair["better_ids"])
    assert flagged(flipgate.read(folder / names[1], select=selections[1]), "error") == pair["errored_ids"]
    assert (report.cases.added, report.cases.removed, report.cases.changed) == (0, 0, 0)


@pytest.mark.parametrize(
    ("name", "format", "gated", "mean"),
    [
        ("inspect/baseline.eval", "inspect", ["match", "brevity"], 0.788888888888889),
        ("promptfoo/baseline.json", "promptfoo", ["success"], 24 / 30),
        ("promptfoo/baseline.csv", "promptfoo", ["success"], 24 / 30),
        ("lm-eval/baseline", "lm-eval", ["exact_match,strict-match", "exact_match,flexible-extract"], 0.8),
        ("deepeval/baseline.json", "deepeval", ["success"], 24 / 30),
        ("pydantic-evals/baseline.json", "pydantic-evals", ["EqualsExpected", "brevity"], 0.8),
        ("pytest-junit/baseline.xml", "junit", ["outcome"], 25 / 31),
    ],
)
def test_the_harness_verdict_is_the_headline_and_agrees_with_its_totals(cli, name, format, gated, mean):
    shown = json.loads(cli("show", FIXTURES / name, "--json", "-").stdout)
    assert (shown["format"], shown["metrics"][0]["name"]) == (format, gated[0])
    assert shown["metrics"][0]["mean"] == pytest.approx(mean)
    assert not shown["gaps"] and not any("differs" in note for note in shown["notes"])
    assert [m.name for m in flipgate.compare(FIXTURES / name, FIXTURES / name).metrics if m.gated] == gated


@pytest.mark.parametrize(
    ("name", "stated", "mean"),
    [
        ("promptfoo/candidate.json", "0.7", "0.7241"),
        ("deepeval/candidate.json", "0.7", "0.7241"),
        ("pytest-junit/candidate.xml", "0.6452", "0.6667"),
    ],
)
def test_show_says_why_its_mean_is_not_the_stated_one(cli, name, stated, mean):
    text = cli("show", FIXTURES / name).stdout
    assert mean in text
    assert re.search(f"states {stated} .*1 attempt with an error", text)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("deepeval/extra/{}_unnamed.json", (29, 4, 2)),
        ("pydantic-evals/extra/{}_unnamed.json", (29, 3, 5)),
        ("inspect/extra/{}_no_ids.eval", (29, 7, 2)),
    ],
)
def test_positional_ids_pair_by_content_and_the_report_says_so(pattern, expected):
    baseline, candidate = (FIXTURES / pattern.format(arm) for arm in ("baseline", "candidate"))
    report = flipgate.compare(baseline, candidate)
    assert moves(report) == expected
    assert "paired-by-content" in codes(report)
    # As two runs of a floor they are the same 30 cases, and the same ones differ.
    floor = next(iter(flipgate.measure_floor(baseline, candidate, allow_drift=True).metrics.values()))
    assert (len(floor.cases), floor.churn) == (30, expected[1] + expected[2])


@pytest.mark.parametrize(
    "pattern",
    ["inspect/{}.eval", "promptfoo/{}.json", "lm-eval/{}", "deepeval/{}.json", "pydantic-evals/{}.json"],
)
def test_metadata_slices_and_answers_are_kept(pattern):
    arms = [FIXTURES / pattern.format(arm) for arm in ("baseline", "candidate")]
    report = flipgate.compare(*arms, slice_by="category", answers=True)
    headline = report.metrics[0]
    assert sorted(part.name for part in headline.slices) == ["account", "billing", "shipping"]
    assert sum(part.worse for part in headline.slices) == headline.worse
    number = int(headline.worse_ids[0].removeprefix("case-"))
    answers = report.answers[headline.worse_ids[0]]
    assert f"What is {number} + {100 + number}?" in answers.input
    assert str(100 + 2 * number) in answers.baseline and answers.candidate != answers.baseline
    assert "setup-changed" in codes(report)


def test_swe_bench_losses_that_are_errors_are_a_regression(shared):
    baseline, candidate = sorted((shared / "public-files/swe-bench").iterdir())
    before, after = (json.loads(path.read_text()) for path in (baseline, candidate))
    lost = set(before["resolved_ids"]) - set(after["resolved_ids"])

    report = flipgate.compare(baseline, candidate)

    assert (report.verdict, codes(report, "block")) == ("block", {"regression"})
    assert len(lost) == 9 and lost == set(report.metrics[0].worse_ids)


@pytest.mark.parametrize(
    ("name", "cases", "runs", "mean", "gap"),
    [
        ("inspect/v0.3.42_epochs2.eval", 2, 2, 0.75, None),
        ("inspect/v0.3.95_cancelled.json", 3, 1, 2 / 3, "status is cancelled"),
        ("promptfoo/schema2_output.json", 16, 1, 0.5, None),
        ("promptfoo/old_output.csv", 10, 1, 0.5, None),
        ("lm-eval", 10, 1, 0, "5,000 documents in its results file, and holds 10"),
    ],
)
def test_files_that_other_people_wrote(cli, shared, name, cases, runs, mean, gap):
    shown = json.loads(cli("show", shared / "public-files" / name, "--json", "-").stdout)
    assert (shown["cases"], shown["runs"], shown["errors"]) == (cases, runs, 0)
    assert shown["metrics"][0]["mean"] == pytest.approx(mean)
    assert any(gap in text for text in shown["gaps"]) if gap else not shown["gaps"]
