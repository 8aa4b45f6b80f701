"""`flipgate.run`, whose arms are Python functions."""

import re
from pathlib import Path

import pytest

import flipgate

IDS = [f"case-{number}" for number in range(60)]


@pytest.fixture(autouse=True)
def no_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def arm(wrong=(), asked=None):
    def attempt(ids):
        if asked is not None:
            asked.append(ids)
        return ({"case_id": id, "score": int(id not in wrong)} for id in ids or IDS)

    return attempt


def failing_in_rounds(function, failure):
    return lambda ids: function(ids) if ids is None else failure(ids)


def test_the_manuals_example(capsys):
    page = (Path(__file__).parents[2] / "docs/run.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert capsys.readouterr().out == "block\n"


def test_only_the_cases_that_moved_are_run_again():
    before, after = [], []
    report = flipgate.run(arm(asked=before), arm(IDS[:6], after))
    assert (report.verdict, report.rounds.decided_by) == ("block", "rounds")
    assert before == after == [None] + [IDS[:6]] * (report.rounds.calls // 12)


def test_stored_results_spare_the_baselines_first_run():
    asked = []
    assert flipgate.run(arm(asked=asked), arm(), baseline_results=list(arm()(None))).verdict == "pass"
    assert asked == []


def test_an_error_is_retried_on_its_own_arm():
    before, after = [], []

    def flaky(ids):
        rows = list(arm(asked=after)(ids))
        return rows if ids else [{"case_id": IDS[0], "score": None, "error": "429"}, *rows[1:]]

    assert flipgate.run(arm(asked=before), flaky).verdict == "pass"
    assert (before, after) == ([None], [None, IDS[:1]])


def test_rows_with_no_id_are_all_run_again():
    def by_input(wrong):
        def attempt(ids):
            assert ids is None
            return [{"input": f"What is {id}?", "score": int(id not in wrong)} for id in IDS]

        return attempt

    report = flipgate.run(by_input(()), by_input(IDS[:12]))
    assert (report.verdict, report.rounds.decided_by) == ("block", "rounds")


FAILURES = {
    "raised ZeroDivisionError": lambda ids: 1 / 0,
    "returned no rows": lambda ids: None,
    "left out": lambda ids: arm()(["another"]),
}


@pytest.mark.parametrize(("message", "failure"), FAILURES.items(), ids=FAILURES)
def test_a_fault_never_passes(message, failure):
    with pytest.raises(flipgate.FlipgateError, match=f"the candidate's function {message}"):
        flipgate.run(arm(), failing_in_rounds(arm(IDS[:3]), failure))
    report = flipgate.run(failing_in_rounds(arm(), failure), arm(IDS[:3]))
    assert report.verdict == "warn"
    assert f"The base's function {message}" in report.rounds.reason


@pytest.mark.parametrize("cap", [-1, float("nan"), float("inf")])
def test_a_wrong_cap_is_refused_before_any_call(cap):
    asked = []
    with pytest.raises(flipgate.ConfigError, match="max_extra"):
        flipgate.run(arm(asked=asked), arm(asked=asked), max_extra=cap)
    assert asked == []
