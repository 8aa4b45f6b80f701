"""The recipes and the workflow of `flipgate init`, run job by job against the fake GitHub."""

import json
import sys
from pathlib import Path

import pytest
import yaml

from tests.hosts.github.fake import FORK, FakeGitHub
from tests.hosts.github.server import Server
from tests.ship.actions import Actions, put
from tests.ship.helpers import RESULTS, ROOT

EVAL = f"#!{sys.executable} -S\n" + Path(__file__).with_name("run_evals.py").read_text()
APP = {"run-evals": EVAL, "system.json": "{}"}
CONFIG = {"flipgate.yml": "alpha: 0.01\n"}


def recipe(name):
    return (ROOT / "examples/workflows" / name).read_text(encoding="utf-8")


def system(folder="", **state):
    return {f"{folder}system.json": json.dumps(state)}


@pytest.fixture
def github():
    return FakeGitHub()


@pytest.fixture
def actions(github, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Server(github, None) as server:
        yield Actions(server, tmp_path)


def stand_in(actions, tmp_path, **scripts):
    put(tmp_path / "bin", {name: f"#!/bin/sh\n{script}\n" for name, script in scripts.items()})
    actions.env["PATH"] = f"{tmp_path / 'bin'}:{actions.env['PATH']}"


@pytest.fixture(params=["init", "quick-start.yml", "recheck.yml"])
def adoption(request, cli, tmp_path):
    """A workflow for one suite, and the files that come with it."""
    if request.param != "init":
        return recipe(request.param), CONFIG
    assert cli("init", "--command", "./run-evals flipgate-results/").exit_code == 0
    workflow, config = (tmp_path / name for name in (".github/workflows/flipgate.yml", "flipgate.yml"))
    return workflow.read_text(encoding="utf-8"), {"flipgate.yml": config.read_text(encoding="utf-8")}


def test_from_an_empty_repository_to_a_block_and_its_override(adoption, actions, github):
    workflow, files = adoption
    first = actions.run(workflow, github.push_to(github.open_pull(), APP | files))
    assert (first.results["gate"], first.gates["gate"][0].problems) == ("success", ["no-baseline"]), first.log
    assert actions.run(workflow, github.push(APP | files)).results["gate"] == "success"

    pull = github.open_pull()
    trigger = github.push_to(pull, system(broken=30))
    blocked = actions.run(workflow, trigger)
    assert (blocked.results["gate"], blocked.gates["gate"][0].outputs["worse"]) == ("failure", "30")
    [comment] = github.comments_on(pull)
    assert "30" in comment["body"]

    github.label(pull, "flipgate-override", by="maintainer")
    again = actions.run(workflow, trigger, failed_jobs_of=blocked)
    assert (again.results["gate"], again.gates["gate"][0].outputs["overridden"]) == ("success", "true")
    assert "ran 200 cases" in blocked.log and "ran 200 cases" not in again.log

    merged = actions.run(workflow, github.push(system(broken=30)))
    assert (merged.results["gate"], merged.gates["gate"][0].verdict) == ("success", "block")


def test_a_crashed_eval_fails_the_gate(adoption, actions, github):
    workflow, files = adoption
    actions.run(workflow, github.push(APP | files))
    crashed = actions.run(workflow, github.push_to(github.open_pull(), system(crash="1/1")))
    assert (crashed.results["eval"], crashed.results["gate"]) == ("failure", "failure")
    assert "Could not judge" in crashed.gates["gate"][0].summary


@pytest.mark.parametrize("adoption", ["init"], indirect=True)
def test_inits_workflow_keeps_the_report_and_gates_the_queue(adoption, actions, github):
    workflow, files = adoption
    github.push(APP | files)
    assert actions.run(workflow, github.trigger("schedule")).results["gate"] == "success"
    pull = github.open_pull()
    github.push_to(pull, system(broken=30))
    queued = github.enqueue(pull)
    outcome = actions.run(workflow, queued)
    assert (outcome.results["gate"], outcome.gates["gate"][0].problems) == ("failure", ["regression"])
    assert "case-29" in actions.artifacts[queued.run["id"]]["flipgate-report"]["report.html"]


def test_inits_workflow_fails_until_it_is_given_a_command(cli, tmp_path, actions, github):
    cli("init")
    outcome = actions.run((tmp_path / ".github/workflows/flipgate.yml").read_text(), github.push(APP))
    assert outcome.results == {"eval": "failure", "gate": "failure"}
    assert "the command that runs your eval" in outcome.log


@pytest.mark.parametrize("permission", ["contents: read", "actions: read", "pull-requests: write"])
def test_the_quick_starts_gate_needs_each_of_its_permissions(permission, actions, github):
    workflow = yaml.safe_load(recipe("quick-start.yml"))
    actions.run(yaml.safe_dump(workflow, sort_keys=False), github.push(APP | CONFIG))
    del workflow["jobs"]["gate"]["permissions"][permission.partition(":")[0]]
    outcome = actions.run(yaml.safe_dump(workflow, sort_keys=False), github.push_to(github.open_pull()))
    assert permission in outcome.gates["gate"][0].summary


def test_the_recheck_runs_only_when_advised_and_on_the_baselines_commit(actions, github):
    workflow = recipe("recheck.yml")
    actions.run(workflow, baseline := github.push(APP | CONFIG))
    same = actions.run(workflow, github.push_to(github.open_pull()))
    assert (same.results["recheck"], same.results["gate"]) == ("skipped", "success")

    # Main has moved on to a commit with the same fault and no upload, so only `baseline-sha` shows the drop.
    github.push(system(broken=6))
    outcome = actions.run(workflow, github.push_to(github.open_pull()))
    [screen], [gate] = outcome.gates["screen"], outcome.gates["gate"]
    assert (screen.verdict, screen.outputs["recheck"]) == ("warn", "true")
    assert outcome.log.count("ran 6 cases") == 6
    assert (outcome.results["gate"], gate.problems) == ("failure", ["regression"])
    assert gate.outputs["baseline-sha"] == baseline.sha


def test_the_monorepo_judges_each_suite_whole(actions, github):
    workflow, files = recipe("monorepo.yml"), {"run-evals": EVAL}
    for suite in ("search/", "support/"):
        files |= system(suite) | {f"{suite}flipgate.yml": "alpha: 0.01\n"}
    assert actions.run(workflow, github.push(files)).results["gate"] == "success"

    pull = github.open_pull()
    gates = actions.run(workflow, github.push_to(pull, system("search/", broken=30))).gates["gate"]
    assert [(gate.code, gate.report["cases"]["paired"]) for gate in gates] == [(1, 200), (0, 200)]
    assert len(github.comments_on(pull)) == 2

    assert actions.run(workflow, github.enqueue(pull)).results["gate"] == "failure"
    github.label(pull, "flipgate-override:search", by="maintainer")
    assert actions.run(workflow, github.enqueue(pull)).results["gate"] == "success"

    crashed = actions.run(workflow, github.push_to(github.open_pull(), system("search/", crash="2/3")))
    assert crashed.results["gate"] == "failure"


def test_a_release_is_held_to_the_last_one_and_not_to_its_parent(actions, github, tmp_path):
    stand_in(actions, tmp_path, gh='echo "$PREVIOUS"')

    def release(tag, changes, previous):
        trigger = github.push(changes)
        trigger.ref, github.refs[tag], actions.env["PREVIOUS"] = f"refs/tags/{tag}", trigger.sha, previous
        return actions.run(recipe("release.yml"), trigger).results

    assert release("v1", APP | CONFIG, previous="")["publish"] == "success"
    assert release("v2", system(broken=30), previous="v1") == {
        "eval": "success",
        "gate": "failure",
        "publish": "skipped",
    }
    assert release("v3", system(broken=31), previous="v1")["publish"] == "skipped"
    assert release("v4", system(broken=1), previous="v1")["publish"] == "success"


def test_the_floor_refresh_proposes_a_floor_of_five_runs(actions, github, tmp_path):
    stand_in(actions, tmp_path, git='echo "git $*"; test "$1" != diff', gh='[ "$2" = list ] && echo 0 || echo "gh $*"')
    github.push(APP | CONFIG)
    outcome = actions.run(recipe("floor-refresh.yml"), github.trigger("schedule"))
    assert outcome.results["floor"] == "success", outcome.log
    floor = json.loads(outcome.gates["floor"][0].read("floor-file"))
    assert floor["runs"] == 5 and github.main in json.dumps(floor)
    assert "git add -- flipgate-floor.json" in outcome.log and "gh pr create" in outcome.log


def test_a_fork_is_gated_by_one_workflow_and_gets_its_comment_from_the_other(actions, github):
    actions.run(recipe("quick-start.yml"), github.push(APP | CONFIG))
    pull = github.open_pull(FORK)
    trigger = github.push_to(pull, system(broken=30))
    assert actions.run(recipe("quick-start.yml"), trigger).gates["gate"][0].code == 1
    assert github.comments_on(pull) == []

    after = actions.run(recipe("forks.yml"), github.trigger("workflow_run", payload={"workflow_run": trigger.run}))
    assert (after.results["comment"], after.gates["comment"][0].verdict) == ("success", "block")
    assert len(github.comments_on(pull)) == 1

    own = github.push_to(github.open_pull())
    after = actions.run(recipe("forks.yml"), github.trigger("workflow_run", payload={"workflow_run": own.run}))
    assert after.results["comment"] == "skipped"


def test_our_own_ci_gets_its_three_verdicts_from_the_action(actions, github):
    workflow = yaml.safe_load((ROOT / ".github/workflows/ci.yml").read_bytes())
    workflow["jobs"] = {"action": workflow["jobs"]["action"]}
    files = {f"examples/results/{path.name}": path.read_text() for path in RESULTS.iterdir()}
    for trigger in (github.push(files), github.push_to(github.open_pull()), github.trigger("workflow_dispatch")):
        outcome = actions.run(yaml.safe_dump(workflow), trigger)
        assert outcome.results == {"action": "success"}, outcome.log
        assert [step.verdict for step in outcome.gates["action"][1:]] == ["pass", "warn", "block"]
