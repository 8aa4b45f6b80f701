"""Servers and events that say less than GitHub does, as mocks and other forges do."""

import base64

import pytest

from tests.hosts.github.fake import FORK, REPO
from tests.hosts.github.routes import NOT_FOUND
from tests.hosts.github.steps import BAD, GOOD, results
from tests.hosts.loopback import Answer

LABEL = "flipgate-override"


@pytest.fixture
def openapi():
    """These replies are not GitHub's."""


def keep(items, *fields):
    for item in items:
        for field in item.keys() - set(fields):
            del item[field]


def strip(github, server, trigger, repo):
    """Leave only what the action cannot do without. `repo` is how a repository is named, if at all."""
    server.filters = False
    pull = trigger.payload["pull_request"]
    head = {"sha": pull["head"]["sha"]} | ({"repo": repo} if repo else {})
    trigger.payload = {"repository": repo, "pull_request": {"number": pull["number"], "head": head}}
    keep(github.runs, "id", "event", "head_sha", "created_at")
    for item in github.runs if repo else []:
        item["head_repository"] = repo
    keep(github.artifacts, "id", "name", "workflow_run")
    keep([item["workflow_run"] for item in github.artifacts], "id")
    for route in ("history", "user", "workflow_runs"):
        server.fail(route, NOT_FOUND)


@pytest.mark.parametrize("repo", [None, {"id": REPO["id"]}, {"full_name": REPO["full_name"]}])
def test_the_fewest_fields_give_the_same_verdicts(github, server, run, pull, repo):
    github.push()
    first = github.push_to(pull)
    github.label(pull, LABEL, by="maintainer")
    second = github.push_to(pull)
    for trigger in (first, second):
        strip(github, server, trigger, repo)
    step = run(first, BAD)
    assert (step.code, step.outputs["worse"], step.outputs["overridden"]) == (0, "30", "true")
    for _ in range(2):
        step = run(second, BAD)
        assert (step.code, step.problems, len(github.comments)) == (1, ["regression", "override-refused"], 1)
    assert "edit_comment" in server.routes


def test_an_upload_with_no_date_is_given_no_age(github, run, pull):
    del github.artifacts[-1]["created_at"]
    assert run(github.push_to(pull), BAD).report["origin"]["created"] == github.runs[0]["created_at"]
    del github.runs[0]["created_at"]
    step = run(github.push_to(pull), BAD)
    assert (step.code, step.report["origin"]["created"]) == (1, None)


@pytest.mark.parametrize("says_so", ["run", "artifact", "null"])
def test_one_word_of_a_fork_is_enough(github, run, pull, says_so):
    forked = github.add_run("push", github.main, repo=FORK)
    artifact = github.upload(forked, BAD)
    if says_so == "artifact":
        del forked["head_repository"]
    else:
        keep([artifact["workflow_run"]], "id", "head_sha")
        forked["head_repository"] = FORK if says_so == "run" else None
    assert run(github.push_to(pull), BAD).problems == ["regression"]


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        ({"content": base64.encodebytes(b"critical: case-0\n").decode()}, 1),
        ({"content": "", "encoding": "none"}, 2),
        ({"content": "a", "encoding": "base64"}, 2),
        ([{"name": "a-file-in-a-folder"}], 2),
    ],
)
def test_a_file_may_come_as_json(github, server, run, pull, reply, code):
    server.fail("contents", Answer(200, reply), times=1)
    step = run(github.push_to(pull), results(failing=[0]))
    assert step.code == code and "crashed" not in step.log


def test_the_queue_may_name_its_branch_only_in_the_environment(github, run, pull):
    github.push_to(pull)
    github.label(pull, LABEL, by="maintainer")
    queued = github.enqueue(pull)
    del queued.payload["merge_group"]["head_ref"]
    assert run(queued, BAD).outputs["overridden"] == "true"


def test_a_download_may_come_with_no_redirect(github, server, run, pull):
    github.artifacts[-1]["digest"] = None
    server.fail("download", Answer(200, GOOD.encode()))
    assert run(github.push_to(pull), BAD).problems == ["regression"]
