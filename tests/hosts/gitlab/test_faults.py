"""With only the job token, and with an API that fails, a regression never passes."""

import pytest

from tests.hosts.github.steps import BAD, GOOD
from tests.hosts.gitlab.fake import ACCESS_TOKEN
from tests.hosts.gitlab.server import DOCUMENTED, IN_SOURCE
from tests.hosts.loopback import Answer

FAULTS = {
    "401": Answer(401, {"message": "401 Unauthorized"}),
    "403": Answer(403, {"error": "insufficient_scope"}),
    "404": Answer(404, {"message": "404 Project Not Found"}),
    "429": Answer(429, b"Retry later", {"Retry-After": "1"}),
    "502": Answer(502, b"<html>Bad gateway</html>"),
    "not JSON": Answer(200, b"<html>Sign in</html>"),
}
DOWNLOADS_AND_FILES = {"artifacts", "latest_artifacts", "file", "notes"}
REACH = pytest.mark.parametrize("reach", [IN_SOURCE, DOCUMENTED, DOWNLOADS_AND_FILES], ids=["source", "docs", "least"])


@pytest.mark.parametrize("fault", FAULTS)
def test_no_fault_of_a_lookup_lets_a_regression_pass(gate, gitlab, server, fault):
    """With no config in the base, a baseline that seemed absent would only warn."""
    gitlab.push(results=GOOD)
    gitlab.push()
    pipeline = gitlab.push_to(gitlab.open_merge_request())
    for route in ("file", "pipelines", "commit", "jobs", "artifacts"):
        server.faults = {route: FAULTS[fault]}
        done = gate(pipeline, BAD)
        assert route in server.routes
        assert done.code == 2 and "Error: " in done.log and "crashed" not in done.log, route


@pytest.mark.parametrize("fault", FAULTS)
def test_no_fault_lets_a_label_count(gate, gitlab, change, server, fault):
    pipeline = gitlab.push_to(change)
    gitlab.label(change, by="developer")
    for route in ("merge_request", "label_events", "member", "versions"):
        server.faults = {route: FAULTS[fault]}
        done = gate(pipeline, BAD)
        assert (done.code, done.problems) == (1, ["regression", "override-refused"]), route


@pytest.mark.parametrize("route", ["notes", "user", "edit_note"])
def test_a_note_that_cannot_be_written_changes_no_verdict(gate, gitlab, change, server, route):
    gate(gitlab.push_to(change), GOOD)
    server.faults[route] = FAULTS["502"]
    for results, code in ((BAD, 1), (GOOD, 0)):
        done = gate(gitlab.push_to(change), results)
        assert done.code == code and "was not posted or updated" in done.log
    assert len(change.notes) == 1


def test_an_expired_token_is_named(gate, gitlab, change):
    done = gate(gitlab.push_to(change), GOOD, token="glpat-hasExpired")
    assert done.code == 2 and "FLIPGATE_GITLAB_TOKEN has not expired" in done.log


@REACH
def test_the_job_token_gives_the_same_verdict_and_says_what_is_missing(gate, gitlab, change, server, reach):
    server.open_to_jobs = reach
    pipeline = gitlab.push_to(change, {"flipgate.yml": "min_effect: 0.9\n"})
    for results in (BAD, GOOD):
        with_token, without = gate(pipeline, results), gate(gitlab.pipeline_of(change), results, token=None)
        assert (without.code, without.report["metrics"]) == (with_token.code, with_token.report["metrics"])
        assert all(words in without.log for words in ("no note", "no label", "FLIPGATE_GITLAB_TOKEN"))
        assert not {"post_note", "edit_note"} & set(server.routes)


def test_with_no_token_at_all_it_says_whose_config_applies(gate, gitlab, change):
    given = {"files": {"old.jsonl": GOOD}, "token": None, "CI_JOB_TOKEN": ""}
    done = gate(gitlab.push_to(change), BAD, "--baseline", "old.jsonl", **given)
    assert done.code == 1 and "are the checkout's" in done.log


def test_the_job_token_lifts_no_block(gate, gitlab, change):
    gitlab.push_to(change)
    gitlab.label(change, by="developer")
    assert gate(gitlab.pipeline_of(change), BAD, token=None).code == 1


def test_the_job_token_and_a_main_that_has_moved_on(gate, gitlab, change, server):
    gitlab.push(results=BAD)
    pipeline = gitlab.push_to(change)
    assert gate(pipeline, BAD, token=None).report["origin"]["sha"] == change.base

    server.open_to_jobs = DOCUMENTED
    refused = gate(pipeline, BAD, token=None)
    assert refused.code == 2 and "rebase on main" in refused.log

    server.open_to_jobs = DOWNLOADS_AND_FILES
    assert "may be newer than the base" in gate(pipeline, BAD, token=None).log


def test_the_job_token_takes_the_latest_success_where_that_is_before_the_base(gate, gitlab, change, server):
    gitlab.push(status="running")
    server.open_to_jobs = DOCUMENTED
    done = gate(gitlab.push_to(gitlab.open_merge_request()), BAD, token=None)
    assert (done.code, done.report["origin"]["sha"], done.report["origin"]["commits_back"]) == (1, change.base, 1)


@pytest.mark.parametrize("closed", ["file", "latest_artifacts"])
def test_a_refusal_of_the_job_token_is_not_taken_for_an_absence(gate, gitlab, server, closed):
    gitlab.push(results=GOOD)
    server.open_to_jobs = DOCUMENTED - {closed}
    done = gate(gitlab.push_to(gitlab.open_merge_request()), BAD, token=None)
    assert done.code == 2 and "FLIPGATE_GITLAB_TOKEN" in done.log


def test_a_reply_that_quotes_the_token_is_not_printed_by_the_evals_job(gate, gitlab, change, server):
    server.faults = {"file": Answer(401, {"message": f"bad token {ACCESS_TOKEN}"})}
    done = gate.run(gitlab.push_to(change), ["run", "--host", "gitlab", "--", "true"], job="eval")
    assert done.code == 2 and "bad token ***" in done.log and ACCESS_TOKEN not in done.log
