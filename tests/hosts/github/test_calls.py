"""What a pull request costs in requests. The download host's is counted too."""

import pytest

from tests.hosts.github.steps import BAD, GOOD, results

LIMIT = 15
HISTORY_LIMIT = 4


def crowd(github):
    elsewhere = github.add_run("pull_request", "f" * 40)
    for _ in range(350):
        github.upload(elsewhere, b"")


@pytest.mark.parametrize("since", ["nothing", "commits", "nightly runs", "other uploads"])
@pytest.mark.parametrize("busy", [False, True])
def test_a_usual_pull_request_costs_at_most_15_calls(github, server, run, busy, since):
    server.openapi = None
    floor = run(files={"a.jsonl": results([1]), "b.jsonl": results([2])}, command="floor", runs="a.jsonl\nb.jsonl")
    if busy:
        crowd(github)
    files = {"flipgate.yml": "alpha: 0.01\n", "flipgate-floor.json": floor.read("floor-file")}
    baseline = github.push(files, results=GOOD)
    if since == "commits":
        github.push(commits=20)
    for _ in range(60 if since == "nightly runs" else 0):
        github.upload(github.add_run("schedule", github.main), GOOD)
    if since == "other uploads":
        crowd(github)
    pull = github.open_pull()
    for candidate, code in [(BAD, 1), (BAD, 1), (GOOD, 0)]:
        step = run(github.push_to(pull), candidate)
        assert (step.code, step.outputs["baseline-sha"]) == (code, baseline.sha)
        assert len(server.calls) <= LIMIT, server.routes


def test_checking_a_label_costs_three_more(github, server, run, pull):
    trigger = github.push_to(pull)
    for _ in range(2):
        run(trigger, BAD)
    usual = len(server.calls)
    github.label(pull, "flipgate-override", by="maintainer")
    assert run(trigger, BAD).code == 0
    assert len(server.calls) == usual + 3


def test_each_further_shard_costs_two_more(github, server, run, pull):
    costs = []
    for shards in (1, 4):
        pushed, size = github.push(), 200 // shards
        for shard in range(shards):
            github.upload(pushed.run, results(cases=size, start=shard * size), f"results-{shard}")
        assert run(github.push_to(github.open_pull()), GOOD, baseline_artifact="results-*").verdict == "pass"
        costs.append(len(server.calls))
    assert costs[1] == costs[0] + 3 * 2
