"""Other tools' exports, read with no flags. fixtures/README.md says how each was made."""

import json

import pandas as pd
import pytest

import flipgate
from tests.reading.helpers import (
    FIXTURES,
    attempts,
    codes,
    evalplus_results,
    flagged,
    gated,
    load,
    refusal,
    scores,
    tau2_results,
    write,
)


def pair(tool):
    return sorted((FIXTURES / tool).iterdir())


# The means are those that each tool printed or stated for the candidate.
@pytest.mark.parametrize(
    ("tool", "metric", "mean", "paired"),
    [
        ("adk", "final_eval_status", 0.25, 12),
        ("azure", "outputs.f1.f1_score", 0.25, 12),
        ("humaneval", "passed", 0.25, 12),
        ("jest", "outcome", 0.25, 12),
        ("langsmith", "correct", 2 / 11, 11),
        ("mlflow", "answer_correctness/v1/score", 2, 12),
        ("ragas", "exact_match", 0.25, 12),
        ("terminal-bench", "is_resolved", 0.25, 12),
        ("vitest", "outcome", 0.25, 12),
    ],
)
def test_the_eight_that_broke_are_found(cli, tool, metric, mean, paired):
    baseline, candidate = pair(tool)
    report = flipgate.compare(baseline, candidate)
    assert (report.verdict, gated(report)[metric]) == ("block", (paired, 8, 0))
    assert not codes(report) & {"cases-removed", "cases-added", "cases-changed", "incomplete"}
    shown = json.loads(cli("show", candidate, "--json", "-").stdout)["metrics"][0]
    assert (shown["name"], shown["mean"]) == (metric, pytest.approx(mean))
    assert shown["stated"] in (None, mean)


@pytest.mark.parametrize("tool", ["adk", "azure", "langsmith", "mlflow", "ragas"])
def test_the_input_and_both_answers_are_kept(tool):
    results = flipgate.read(pair(tool)[1], answers=True)
    case = results.inputs.index("What is 3 + 103?")
    assert results.expected[case].endswith("106")
    assert results.outputs[results.case.tolist().index(case)] == "no idea"


def test_adk_as_one_json_string_with_cases_that_were_not_evaluated():
    result = load("adk/baseline.json")
    first, second = result["eval_case_results"][:2]
    first["final_eval_status"] = 3
    second |= {"final_eval_status": 2, "overall_eval_metric_results": []}
    found = scores(write("r.json", json.dumps(json.dumps(result))))
    assert [found[f"sum-{n}"] for n in (0, 1, 2, 11)] == [None, None, 1, 0]


def azure_rows(name, values, passes):
    return [
        {"inputs.query": f"Why {n}?", "inputs.latency": n, "line_number": n, f"outputs.{name}.{name}_threshold": 3}
        | {f"outputs.{name}.{own}": value for own in (name, f"gpt_{name}")}
        | {f"outputs.{name}.{name}_result": "pass" if passes(value) else "fail"}
        for n, value in enumerate(values)
    ]


def test_azure_gates_a_score_once_and_a_judge_that_failed_fails_nothing():
    rows = azure_rows("fluency", [5, 1, float("nan")], lambda value: value >= 3)
    results = flipgate.read(write("r.json", {"rows": rows, "metrics": {}, "studio_url": None}))
    assert list(results.metrics) == ["outputs.fluency.fluency", "outputs.fluency.fluency_result"]
    assert attempts(results, "outputs.fluency.fluency_result") == {"row 1": [1], "row 2": [0], "row 3": [None]}


@pytest.mark.parametrize("orient", ["columns", "split", "records"])
def test_azure_rows_as_pandas_saves_them(orient):
    pd.DataFrame(azure_rows("fluency", [5, 1], lambda value: value >= 3)).to_json("r.json", orient=orient)
    results = flipgate.read("r.json")
    assert (results.format, attempts(results, "outputs.fluency.fluency")) == ("azure", {"row 1": [5], "row 2": [1]})


def test_azure_takes_a_direction_from_the_verdicts():
    results = flipgate.read(write("r.jsonl", azure_rows("oddness", [0, 6], lambda value: value <= 3)))
    metric = results.metrics["outputs.oddness.oddness"]
    assert (metric.direction, metric.direction_from) == ("lower", "format")


def test_promptflow_pairs_by_the_input_and_not_the_line_number():
    def rows(order):
        return [
            {"inputs.question": f"Why {n}?", "inputs.line_number": place, "outputs.grade": n, "line_number": place}
            for place, n in enumerate(order)
        ]

    report = flipgate.compare(write("b.jsonl", rows([1, 2, 3])), write("c.jsonl", rows([3, 1, 2])))
    assert gated(report) == {"outputs.grade": (3, 0, 0)}


def test_langsmith_repetitions_and_a_target_that_raised():
    results = flipgate.read(pair("langsmith")[1], answers=True)
    (raised,) = flagged(results, "error")
    assert (len(results.runs), attempts(results)[raised]) == (2, [None, None])
    assert "model timed out" in next(filter(None, results.errors))


def test_humaneval_samples_are_repeats_but_in_a_plain_file_an_id_twice_is_an_error():
    found = attempts(flipgate.read(pair("humaneval")[0]))
    assert (found["Sums/0"], found["Sums/11"]) == ([1, 1, 1], [0, 0])
    rows = [{"task_id": row["task_id"], "passed": row["passed"]} for row in load("humaneval/baseline.jsonl")]
    assert "appears twice" in str(refusal(write("r.jsonl", rows)))


def test_tau2_trials_are_repeats_and_only_the_infrastructure_leaves_one_unscored():
    results = flipgate.read(write("r.json", tau2_results([[1, 0], [None, 0]], "max_steps")), answers=True)
    assert attempts(results) == {"0": [1, 0], "1": [None, 0]}
    assert (results.inputs[0], results.outputs[0], results.reasons[1]) == ("Cancel 0.", "Done.", "Refunds made: 0.")
    assert results.setup["model"] == ["model-a"]


def test_tau2_pairs_by_task_and_half_a_run_is_incomplete():
    baseline, candidate = write("b.json", tau2_results([[1, 1]] * 20)), tau2_results([[0, 0]] * 9 + [[1, 1]] * 11)
    assert gated(flipgate.compare(baseline, write("c.json", candidate))) == {"reward": (20, 9, 0)}
    del candidate["simulations"][-1]
    assert "incomplete" in codes(flipgate.compare(baseline, write("c.json", candidate)))


def test_terminal_bench_reads_a_trial_once_from_its_runs_folder():
    run = load("terminal-bench/baseline.json")
    run["results"][0] |= {"is_resolved": None, "failure_mode": "test_timeout"}
    run["results"][1] |= {"is_resolved": None, "failure_mode": "agent_installation_failed"}
    write("run/results.json", run)
    write("run/run_metadata.json", {"run_id": "r", "agent_name": "a", "n_attempts": 1, "accuracy": 0.75})
    for trial in run["results"]:
        write(f"run/{trial['task_id']}/{trial['trial_name']}/results.json", trial)
    found = scores("run")
    assert (len(found), found["sum-0"], found["sum-1"], found["sum-2"]) == (12, 0, None, 1)


def test_evalplus_needs_the_base_tests_too_in_both_layouts():
    statuses = [[("pass", "pass"), ("pass", "fail")], [("timeout", "pass"), ("fail", "fail")]]
    new, old = evalplus_results(statuses), evalplus_results(statuses)
    for id, samples in old["eval"].items():
        old["eval"][id] = {"nfiles": 2} | {
            tests: [["success" if each[f"{tests}_status"] == "pass" else "failed", []] for each in samples]
            for tests in ("base", "plus")
        }
    for results in (flipgate.read(write("new.json", new)), flipgate.read(write("old.json", old))):
        assert attempts(results) == {"HumanEval/0": [1, 0], "HumanEval/1": [0, 0]}
        assert attempts(results, "base_status")["HumanEval/0"] == [1, 1]


def jest_report(name, suites):
    """`suites` has each suite's tests, as a title and whether it passed."""
    text = "".join(
        f'<testsuite name="{suite}">'
        + "".join(f'<testcase classname="{t}" name="{t}">{"" if ok else "<failure/>"}</testcase>' for t, ok in tests)
        + "</testsuite>"
        for suite, tests in suites.items()
    )
    return write(name, f'<testsuites name="jest tests">{text}</testsuites>')


def test_jest_tells_tests_of_one_title_apart_by_suite_and_occurrence():
    steady = [("", True), ("adds", True), ("adds", True), ("adds", False), ("sums", False)]
    baseline = jest_report("b.xml", {"one": steady, "two": [("sums", True)]})
    candidate = jest_report("c.xml", {"two": [("sums", False)], "one": [*steady[:2], ("adds", False), *steady[3:]]})
    report = flipgate.compare(baseline, candidate)
    assert gated(report) == {"outcome": (6, 2, 0)} and "incomplete" not in codes(report)
    assert sorted(report.metrics[0].worse_ids) == ["adds::adds #2", "two::sums::sums"]


def test_langsmith_with_its_header_in_capitals():
    header, _, rest = pair("langsmith")[0].read_text().partition("\n")
    shouted = flipgate.read(write("r.csv", f"{header.upper()}\n{rest}"))
    assert attempts(shouted) == attempts(flipgate.read(pair("langsmith")[0]))
