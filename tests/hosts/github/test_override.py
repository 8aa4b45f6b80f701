"""When a label lifts a block, and when it is refused."""

import pytest

from tests.hosts.github.fake import FORK, Trigger
from tests.hosts.github.routes import FORBIDDEN, NOT_FOUND
from tests.hosts.github.steps import BAD, GOOD

LABEL = "flipgate-override"


def refusal(step):
    assert (step.code, step.outputs["overridden"]) == (1, "false")
    return step.message("override-refused")


@pytest.mark.parametrize("role", ["write", "maintain", "admin"])
def test_a_writer_lifts_the_block_and_is_named(github, run, pull, role):
    trigger = github.push_to(pull)
    github.roles["writer"] = role
    github.label(pull, "Flipgate-Override", by="writer")
    step = run(trigger, BAD)
    assert (step.code, step.verdict, step.outputs["overridden"]) == (0, "warn", "true")
    assert (step.report["override"]["actor"], step.report["override"]["sha"]) == ("writer", pull.head)
    assert [finding["code"] for finding in step.report["findings"] if finding["lifted"]] == ["regression"]


@pytest.mark.parametrize("by", ["triager", "stranger"])
def test_the_newest_labeller_needs_write_access(github, run, pull, by):
    trigger = github.push_to(pull)
    github.label(pull, LABEL, by="maintainer")
    github.label(pull, LABEL, by=by)
    github.label(pull, "unrelated", by="maintainer")
    message = refusal(run(trigger, BAD))
    assert by in message and "add it again" in message


def test_a_token_that_may_not_read_permissions_refuses_and_names_a_way_out(github, server, run, pull):
    fork = github.open_pull(FORK)
    trigger = github.push_to(fork)
    github.label(fork, LABEL, by="maintainer")
    server.fail("permission", FORBIDDEN)
    assert "branch of this repository" in refusal(run(trigger, BAD))


def test_an_overridden_block_is_a_warning_to_fail_on(github, run, pull):
    trigger = github.push_to(pull)
    github.label(pull, LABEL, by="maintainer")
    step = run(trigger, BAD, fail_on="warn")
    assert (step.code, step.verdict, step.outputs["overridden"]) == (1, "warn", "true")


def test_labels_are_read_live(github, run, pull):
    trigger = github.push_to(pull)
    github.label(pull, LABEL, by="maintainer")
    trigger.payload["pull_request"]["labels"] = [{"name": LABEL}]
    github.unlabel(pull, LABEL, by="maintainer")
    assert run(trigger, BAD).problems == ["regression"]


def test_the_run_that_the_label_itself_starts_is_covered(github, run, pull):
    github.push_to(pull)
    github.label(pull, LABEL, by="maintainer")
    assert run(github.pull_run(pull), BAD).code == 0


def test_a_label_covers_one_head(github, run, pull):
    labelled = github.push_to(pull).run["head_sha"]
    github.label(pull, LABEL, by="maintainer")
    later = github.push_to(pull)
    assert labelled[:7] in refusal(run(later, BAD))
    github.label(pull, LABEL, by="maintainer")
    assert run(later, BAD).code == 0


def test_a_label_from_before_any_run_or_the_same_second_is_refused(github, run, pull):
    github.label(pull, LABEL, by="maintainer")
    trigger = github.push_to(pull)
    assert "before" in refusal(run(trigger, BAD))
    pull.events[-1]["created_at"] = trigger.run["created_at"]
    assert "before" in refusal(run(trigger, BAD))


def test_a_commit_that_is_withdrawn_and_restored_after_the_label_is_refused(github, run, pull):
    harmless, harmful = github.commit([pull.head]), github.push_to(pull).run["head_sha"]
    github.push_to(pull, force_to=harmless)
    github.label(pull, LABEL, by="maintainer")
    assert harmless[:7] in refusal(run(github.push_to(pull, force_to=harmful), BAD))


def test_a_force_push_that_started_no_run_is_refused(github, run, pull):
    harmful = github.push_to(pull).run["head_sha"]
    github.runs.remove(github.push_to(pull, force_to=github.commit([pull.base])).run)
    github.label(pull, LABEL, by="maintainer")
    assert "force-pushed" in refusal(run(github.push_to(pull, force_to=harmful), BAD))


def test_a_force_push_before_the_label_does_no_harm(github, run, pull):
    trigger = github.push_to(pull, force_to=github.commit([pull.base]))
    github.label(pull, LABEL, by="maintainer")
    assert run(trigger, BAD).code == 0


@pytest.mark.parametrize("decoy", [{"repo": FORK}, {"branch": "other"}, {"workflow": "other.yml"}, {"event": "push"}])
def test_a_run_from_elsewhere_cannot_vouch_for_a_commit(github, server, run, pull, decoy):
    server.filters = False
    github.push_to(pull)
    harmful = github.commit([pull.head])
    github.add_run(**{"event": "pull_request", "sha": harmful, "branch": pull.branch} | decoy)
    github.label(pull, LABEL, by="maintainer")
    pull.head = harmful
    assert "added for commit" in refusal(run(github.pull_run(pull), BAD))


def test_two_heads_in_one_second_are_a_doubt(github, run, pull):
    first, second = github.push_to(pull), github.push_to(pull)
    first.run["created_at"] = second.run["created_at"]
    github.label(pull, LABEL, by="maintainer")
    assert refusal(run(second, BAD))


def test_a_label_with_no_event_is_refused(github, run, pull):
    pull.labels.append(LABEL)
    assert "who added it" in refusal(run(github.push_to(pull), BAD))


def test_a_label_for_one_suite(github, run, pull):
    trigger = github.push_to(pull)
    github.label(pull, f"{LABEL}:chat", by="maintainer")
    assert [run(trigger, BAD, name=name).code for name in ("chat", "search", "")] == [0, 1, 1]
    assert run(trigger, BAD, name="search").report["override_label"] == f"{LABEL}:search"
    github.label(pull, LABEL, by="maintainer")
    github.label(pull, f"{LABEL}:chat", by="triager")
    assert [run(trigger, BAD, name=name).code for name in ("chat", "search", "")] == [0, 0, 0]


def test_the_label_can_be_renamed_or_turned_off(github, run, pull):
    trigger = github.push_to(pull)
    github.label(pull, LABEL, by="maintainer")
    assert run(trigger, BAD, override_label="ship-it").code == 1
    step = run(trigger, BAD, override_label="")
    assert step.code == 1 and LABEL not in step.summary
    github.label(pull, "ship-it", by="maintainer")
    assert run(trigger, BAD, override_label="ship-it").code == 0


def test_a_label_never_lifts_an_error_and_is_no_matter_to_a_pass(github, run, pull):
    trigger = github.push_to(pull)
    github.label(pull, LABEL, by="maintainer")
    assert run(trigger, BAD[:-5]).code == 2
    step = run(trigger, GOOD)
    assert (step.verdict, step.outputs["overridden"]) == ("pass", "false")


def test_the_override_carries_into_the_queue(github, run, pull):
    github.push_to(pull)
    github.label(pull, LABEL, by="maintainer")
    assert run(github.enqueue(pull), BAD).outputs["overridden"] == "true"
    unknown = github.enqueue(pull)
    unknown.payload["merge_group"]["head_ref"] = "refs/heads/something-else"
    assert "does not name" in refusal(run(unknown, BAD))
    github.push_to(pull)
    assert refusal(run(github.enqueue(pull), BAD))


def test_the_workflow_is_looked_up_when_the_runner_does_not_name_it(github, run, pull):
    trigger = github.push_to(pull)
    github.label(pull, LABEL, by="maintainer")
    assert run(trigger, BAD, env={"GITHUB_WORKFLOW_REF": ""}).code == 0


def test_a_workflow_of_another_repository_is_found_among_all_runs(github, server, run, pull):
    server.fail("workflow_runs", NOT_FOUND)
    trigger = github.push_to(pull)
    github.label(pull, LABEL, by="maintainer")
    assert run(trigger, BAD).code == 0
    assert "added for commit" in refusal(run(github.push_to(pull), BAD))


@pytest.mark.parametrize("null", ["head_repository", "head_branch"])
def test_a_run_of_a_deleted_fork_cannot_vouch_for_a_commit(github, server, run, pull, null):
    server.filters, server.openapi = False, None
    github.push_to(pull)
    harmful = github.commit([pull.head])
    github.add_run("pull_request", harmful, branch=pull.branch)[null] = None
    github.label(pull, LABEL, by="maintainer")
    pull.head = harmful
    assert "added for commit" in refusal(run(github.pull_run(pull), BAD))


def test_no_label_is_offered_on_a_push(github, run, pull):
    step = run(github.push(), BAD)
    assert step.code == 1 and LABEL not in step.summary


def test_a_fork_is_judged_commented_on_and_overridden_from_workflow_run(github, server, run, pull):
    fork = github.open_pull(FORK)
    unprivileged = github.push_to(fork, {"flipgate.yml": "levels: {regression: note}\n"})
    follower = github.add_run("workflow_run", github.main, workflow="comment.yml")
    trigger = Trigger("workflow_run", {"workflow_run": unprivileged.run}, github.main, "refs/heads/main", follower)
    server.filters = False
    step = run(trigger, BAD)
    assert (step.code, step.outputs["baseline-sha"], len(github.comments_on(fork))) == (1, github.main, 1)
    github.label(fork, LABEL, by="maintainer")
    assert run(trigger, BAD).code == 0
    github.push_to(fork)
    before = github.comments_on(fork)[0]["body"]
    assert run(trigger, GOOD).code == 2
    assert github.comments_on(fork)[0]["body"] == before


def test_pull_request_target_judges_the_head_against_its_base(github, run, pull):
    github.push_to(pull)
    github.push(results=BAD)
    started = github.add_run("pull_request_target", pull.head, branch=pull.branch)
    trigger = Trigger("pull_request_target", {"pull_request": pull.reply()}, github.main, "refs/heads/main", started)
    step = run(trigger, BAD)
    assert (step.code, step.outputs["baseline-sha"], len(github.comments)) == (1, pull.base, 1)
    github.label(pull, LABEL, by="maintainer")
    assert run(trigger, BAD).code == 0
