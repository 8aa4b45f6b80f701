"""The whole life of a pull request, in this process and in the built image."""

import csv

import pytest
from jsonschema import ValidationError

from tests.hosts.github.routes import ROUTES
from tests.hosts.github.server import Request
from tests.hosts.github.steps import BAD, GOOD, Runner
from tests.hosts.loopback import Answer

LABEL = "flipgate-override"
CONFIG = {"flipgate.yml": "alpha: 0.01\n"}


def test_from_adoption_to_a_fixed_regression(github, server, run_anywhere):
    run = run_anywhere

    adoption = github.open_pull()
    step = run(github.push_to(adoption, CONFIG), GOOD)
    assert (step.code, step.verdict, step.problems) == (0, "warn", ["no-baseline"])

    merged = github.push(CONFIG, results=GOOD)
    step = run(merged, GOOD)
    assert (step.code, step.problems) == (0, ["no-baseline"])

    pull = github.open_pull()
    first = github.push_to(pull)
    step = run(first, BAD)
    assert (step.code, step.verdict, step.problems) == (1, "block", ["regression"])
    assert [step.outputs[name] for name in ("worse", "better", "delta")] == ["30", "0", "-0.15"]
    assert step.outputs["baseline-sha"] == merged.sha
    assert len(server.calls) <= 15
    [comment] = github.comments_on(pull)
    assert "30" in comment["body"] and LABEL in comment["body"] and merged.sha[:7] in comment["body"]

    github.label(pull, LABEL, by="triager")
    step = run(first, BAD)
    assert (step.code, step.problems) == (1, ["regression", "override-refused"])
    assert "triager" in comment["body"]

    github.label(pull, LABEL, by="maintainer")
    step = run(first, BAD)
    assert (step.code, step.verdict, step.outputs["overridden"]) == (0, "warn", "true")
    assert "maintainer" in comment["body"]

    step = run(github.push_to(pull), BAD)
    assert (step.code, step.outputs["overridden"], step.problems) == (1, "false", ["regression", "override-refused"])

    step = run(github.push_to(pull), GOOD)
    assert (step.code, step.verdict, step.problems) == (0, "pass", [])
    assert github.comments_on(pull) == [comment]
    assert step.summary.splitlines()[0] in comment["body"]


def test_new_files_belong_to_the_owner_of_the_workspace(image, server, tmp_path):
    run = Runner(server, tmp_path, image)
    step = run(None, BAD, files={"base.jsonl": GOOD}, baseline="base.jsonl", name="chat", fail_on="never")
    assert (step.code, step.verdict) == (0, "block")
    step = run(
        after=step, command="floor", runs="base.jsonl\nagain.jsonl", files={"again.jsonl": GOOD}, floor="a/f.json"
    )
    assert step.outputs["floor-file"] == "a/f.json"
    owners = {path.lstat().st_uid for path in step.workspace.rglob("*")}
    assert owners == {step.workspace.stat().st_uid} != {0}


def scores(path):
    with path.open(newline="") as file:
        return {row["case_id"]: float(row["score"]) for row in csv.DictReader(file)}


def test_a_published_regression_blocks(shared, run_anywhere):
    old, new = (shared / "real/llmdrift" / name for name in ("gpt-4-0314.csv", "gpt-4-0613.csv"))
    before, after = scores(old), scores(new)
    worse = sum(after[case] < before[case] for case in before)
    better = sum(after[case] > before[case] for case in before)
    files = {"old.csv": old.read_text(), "new.csv": new.read_text()}
    step = run_anywhere(files=files, baseline="old.csv", candidate="new.csv")
    assert (step.code, step.verdict) == (1, "block")
    assert (step.outputs["worse"], step.outputs["better"]) == (str(worse), str(better))
    assert f"{worse:,}" in step.summary and f"{better:,}" in step.summary


def test_two_real_runs_of_one_system_do_not_block(shared, run_anywhere):
    header, *rows = (shared / "real/llm-stability/gpt-4o-strict-json.csv").read_text().splitlines(keepends=True)
    column, runs = header.strip().split(",").index("run"), {}
    for row, fields in zip(rows, csv.reader(rows), strict=True):
        runs.setdefault(f"run-{fields[column]}.csv", [header]).append(row)
    baseline, candidate, *others = runs
    assert len(others) == 3
    files = {name: "".join(lines) for name, lines in runs.items()}
    measured = run_anywhere(files=files, command="floor", runs="\n".join(others))
    assert measured.code == 0
    step = run_anywhere(after=measured, baseline=baseline, candidate=candidate, floor=measured.outputs["floor-file"])
    assert step.code == 0 and step.verdict != "block"
    assert step.report["floor"]["runs"] == 3


@pytest.mark.parametrize(
    ("query", "body"),
    [({}, [{"title": "no such field"}]), ({}, [{"name": 7}]), ({"no_such_parameter": "1"}, [])],
)
def test_the_openapi_check_can_fail(openapi, query, body):
    if openapi is None:
        pytest.skip("needs GitHub's OpenAPI description, named in FLIPGATE_TEST_OPENAPI")
    labels = next(route for route in ROUTES if route.name == "labels")
    with pytest.raises((AssertionError, ValidationError)):
        openapi.check(labels, Request("labels", "GET", "", query, {}, None, True, ""), Answer(200, body))


def test_the_check_of_payloads_can_fail(openapi):
    if openapi is None:
        pytest.skip("needs GitHub's OpenAPI description, named in FLIPGATE_TEST_OPENAPI")
    with pytest.raises(AssertionError, match="base_commit"):
        openapi.check_payload("merge_group", {"merge_group": {"base_commit": "0"}})
