"""DeepEval, pydantic-evals, SWE-bench and OpenAI evals."""

import pytest

import flipgate
from tests.reading import made_up
from tests.reading.helpers import (
    FIXTURES,
    attempts,
    codes,
    flagged,
    load,
    moves,
    nested,
    openai_log,
    refusal,
    scores,
    swe_bench_report,
    write,
)

SUMS = [(f"What is {n} + {n}?", str(2 * n), str(2 * n)) for n in range(8)]


def deepeval_run(*cases):
    return {"testCases": list(cases), "conversationalTestCases": [], "metricsScores": []}


def bias(name, score, success):
    metric = {"name": "Bias", "score": score, "threshold": 0.5, "success": success, "evaluationModel": "judge-1"}
    return {"name": name, "input": name, "success": success, "metricsData": [metric]}


def test_deepeval_a_metric_that_raised_spoils_itself_and_the_verdict():
    results = flipgate.read(FIXTURES / "deepeval/candidate.json")
    found = [attempts(results, metric)["case-11"] for metric in ("success", "Exact Answer", "Brevity")]
    assert found == [[None], [None], [0.78]]


def test_deepeval_repeats_are_one_case():
    results = flipgate.read(FIXTURES / "deepeval/extra/test_run_cli_repeat2.json")
    assert attempts(results) == {f"test_answer[c{n}]": [n < 3] * 2 for n in range(4)}


@pytest.mark.parametrize("named", [range(0), range(0, 90, 2), range(90)])
def test_deepeval_repeats_of_cases_that_have_names_of_their_own(named):
    cases = [
        bias(f"q{n}", 0.1, True) | {"name": f"q{n}" if n in named else f"test_all[{n}-{run}-2]"}
        for n in range(90)
        for run in (1, 2)
    ]
    assert list(attempts(flipgate.read(write("r.json", deepeval_run(*cases)))).values()) == [[1, 1]] * 90


def test_deepeval_direction_comes_from_the_verdicts():
    old = write("old.json", deepeval_run(bias("a", 0.1, True), bias("b", 0.9, False)))
    new = write("new.json", deepeval_run(bias("a", 0.9, True), bias("b", 0.1, False)))
    assert [flipgate.read(path).metrics["Bias"].direction for path in (old, new)] == ["lower", "higher"]
    assert flipgate.read(old).setup == {"judge": ["judge-1"]}
    assert moves(flipgate.compare(old, new)) == moves(flipgate.compare(old, new, metrics="Bias.success")) == (2, 0, 0)
    assert "metric-removed" in codes(flipgate.compare(old, new, metrics="Bias"), "block")


def test_deepeval_cases_of_one_test_function_pair_by_content():
    cases = [bias(question, 0.1, question == "a") | {"name": "test_all"} for question in "abc"]
    report = flipgate.compare(write("a.json", deepeval_run(*cases)), write("b.json", deepeval_run(*cases[::-1])))
    assert moves(report) == (3, 0, 0)


def test_deepeval_conversations():
    def run(name, answer, success):
        turns = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": answer}]
        case = {"name": "conversational_test_case_0", "success": success, "turns": turns}
        return write(name, deepeval_run() | {"conversationalTestCases": [case]})

    assert moves(flipgate.compare(run("a.json", "Hi", True), run("b.json", "Go away", False))) == (1, 1, 0)


def test_deepeval_half_a_run_the_hidden_file_and_a_link():
    run = load("deepeval/baseline.json")
    assert len(scores(write(".latest_test_run.json", {"testRunData": run}))) == 30
    del run["testCases"][10:]
    assert flipgate.read(write("half.json", run)).gaps == ["It states 30 test cases, and holds 10."]
    assert "DEEPEVAL_RESULTS_FOLDER" in refusal(write("link.json", {"testRunLink": "https://example.com/1"})).fix


def test_pydantic_a_crashed_evaluator_is_unscored_and_not_absent():
    results = flipgate.read(FIXTURES / "pydantic-evals/extra/evaluator_error_and_duplicate_names.json")
    assert [attempts(results, name)["case-04"] for name in ("Judge", "EqualsExpected_2")] == [[None], [0]]
    assert flagged(results, "error") == ["case-04"]


def test_pydantic_a_crash_spoils_what_that_evaluator_yields_elsewhere():
    report = load("pydantic-evals/baseline.json")
    for case in report["cases"][:10]:
        case["evaluator_failures"] = [{"name": "Style", "source": case.pop("scores")["brevity"]["source"]}]
    crashed = write("crashed.json", report)
    assert list(scores(crashed, "brevity").values()).count(None) == 10
    assert codes(flipgate.compare(FIXTURES / "pydantic-evals/baseline.json", crashed), "block") == {"incomplete"}


def test_pydantic_repeats_and_a_missing_one():
    report = load("pydantic-evals/candidate.json")
    for key in ("cases", "failures"):
        report[key] = [
            case | {"name": f"{case['name']} [{n}/2]", "source_case_name": case["name"]}
            for case in report[key]
            for n in (1, 2)
        ]
    results = flipgate.read(write("twice.json", report))
    assert (len(results.ids), attempts(results)["case-21"], results.gaps) == (30, [None, None], [])
    report["cases"].pop()
    assert "holds 59" in flipgate.read(write("short.json", report)).gaps[0]


def test_swe_bench_outcomes():
    report = swe_bench_report(["a__b-1"], ["a__b-2"], ["a__c-3"], ["a__c-4", "a__c-5"], infra_failure=["a__c-5"])
    results = flipgate.read(write("report.json", report))
    assert attempts(results) == {"a__b-1": [1], "a__b-2": [0], "a__c-3": [0], "a__c-4": [0], "a__c-5": [None]}
    assert (results.fields["repo"], flagged(results, "error")) == (["a/b", "a/b", "a/c", "a/c", "a/c"], ["a__c-5"])
    assert flipgate.read(write("half.json", report | {"submitted_instances": 8})).gaps
    assert "resolved_ids" in refusal(write("totals.json", {"total_instances": 300, "resolved_instances": 9})).fix


def test_openai_evals_pair_by_question_whatever_the_order_and_the_instructions():
    worse = [(question, want, "0") for question, want, _ in SUMS[1:3]]
    write("a.jsonl", openai_log(SUMS))
    write("b.jsonl", openai_log([*SUMS[3:], *worse, SUMS[0]], system="Be brief."))
    report = flipgate.compare("a.jsonl", "b.jsonl", answers=True)
    assert (report.metrics[0].name, moves(report)) == ("correct", (8, 2, 0))
    assert {(a.input, a.baseline, a.candidate) for a in report.answers.values()} == set(worse)
    assert (report.baseline.format, report.baseline.setup) == ("openai-evals", {"model": ["model-a"]})


def test_openai_evals_a_sample_without_a_verdict_is_unscored():
    log = openai_log(SUMS)
    log[-1] |= {"type": "error", "data": {"message": "503"}}
    report = flipgate.compare(write("a.jsonl", openai_log(SUMS)), write("b.jsonl", log))
    assert (report.metrics[0].unscored.candidate, report.candidate.errors, report.cases.changed) == (1, 1, 0)


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (openai_log(SUMS, final=False), "no final report"),
        ([line for line in openai_log(SUMS) if line.get("sample_id") != "sums.dev.3"], "8 samples by their numbers"),
        (openai_log([*SUMS, ("?", "1", "2")])[:-1], "accuracy of 0.889, and its events give 1"),
    ],
)
def test_openai_evals_half_a_run(log, words):
    (gap,) = flipgate.read(write("log.jsonl", log)).gaps
    assert words in gap


def test_openai_evals_a_verdict_in_words_is_watched():
    for word in ("pass", "fail"):
        log = openai_log([(f"{n} + 0?", str(n), str(n)) for n in range(20)])
        tones = [line | {"type": "metrics", "data": {"tone": word}} for line in log[-20:]]
        write(f"{word}.jsonl", log + tones)
    findings = flipgate.compare("pass.jsonl", "fail.jsonl").findings
    assert [each.metric for each in findings if each.code == "ungated-moved"] == ["tone"]


def test_openai_evals_model_graded_scores_and_totals_alone():
    log = openai_log(SUMS[:2])
    log[1] = {"final_report": {"score": 0.75}}
    for line, score in zip(log[-2:], (1.0, 0.5), strict=True):
        line |= {"type": "metrics", "data": {"choice": "Y", "score": score}}
    assert scores(write("graded.jsonl", log), "score") == {"sums.dev.0": 1, "sums.dev.1": 0.5}
    assert "--record_path" in refusal(write("totals.jsonl", log[:2])).fix


@pytest.mark.parametrize("trouble", [{"score": float("nan")}, {"score": None}, {"score": None, "error": "timeout"}])
def test_deepeval_a_metric_with_no_score_is_no_failure(trouble):
    case = bias("a", 0.9, False)
    case["metricsData"][0] |= trouble
    assert scores(write("r.json", deepeval_run(case, bias("b", 0.9, False)))) == {"a": None, "b": 0}


def test_swe_bench_patches_that_fail_to_apply_in_both_arms_do_not_block():
    report = swe_bench_report([f"a__b-{n}" for n in range(48)], error=[f"a__c-{n}" for n in range(12)])
    assert flipgate.compare(write("b.json", report), write("c.json", report)).verdict == "pass"


def test_openai_evals_an_invalid_choice_is_unscored():
    log = [line for line in openai_log(SUMS[:2]) if line.get("type") != "match"]
    for place, choice in enumerate(["N", "__invalid__"]):
        log.append({"sample_id": f"sums.dev.{place}", "type": "metrics", "data": {"choice": choice, "score": 0.0}})
    assert scores(write("r.jsonl", log)) == {"sums.dev.0": 0, "sums.dev.1": None}


@pytest.mark.parametrize(
    ("format", "cases", "path", "name"),
    [
        ("deepeval.json", "testCases", "tokenCost", "token_cost"),
        ("pydantic-evals.json", "cases", "attributes/grounded", "grounded"),
    ],
)
def test_what_a_harness_adds_to_a_case_is_watched(format, cases, path, name):
    for value in (1, 5):
        document = made_up.document(format, [1] * 30)
        write(f"{value}.json", document | {cases: [case | nested(path, value) for case in document[cases]]})
    findings = flipgate.compare("1.json", "5.json").findings
    assert [each.metric for each in findings if each.code == "ungated-moved"] == [name]
