"""A label lifts a block only if a Developer added it for this commit."""

import pytest

from tests.hosts.github.steps import BAD


@pytest.mark.parametrize(
    ("user", "code"),
    [("guest", 1), ("planner", 1), ("reporter", 1), ("stranger", 1), (None, 1), ("developer", 0), ("maintainer", 0)],
)
def test_the_role_that_it_takes(gate, gitlab, change, user, code):
    pipeline = gitlab.push_to(change)
    gitlab.label(change, by=user)
    done = gate(pipeline, BAD)
    assert (done.code, "override-refused" in done.problems) == (code, bool(code))


def test_a_blocked_developer_does_not_count(gate, gitlab, change):
    pipeline = gitlab.push_to(change)
    gitlab.label(change, by="developer")
    gitlab.states["developer"] = "blocked"
    assert gate(pipeline, BAD).code == 1


def test_whoever_added_it_last_decides(gate, gitlab, change, server):
    pipeline = gitlab.push_to(change)
    server.page_size = 1
    gitlab.label(change, by="developer")
    gitlab.label(change, by="reporter")
    gitlab.label(change, by="developer", name="another")
    assert gate(pipeline, BAD).code == 1


def test_a_label_that_was_removed_does_not_count_on_a_retry(gate, gitlab, change):
    gitlab.push_to(change)
    gitlab.label(change, by="developer")
    pipeline = gitlab.pipeline_of(change)
    assert gate(pipeline, BAD).code == 0
    gitlab.unlabel(change, by="maintainer")
    assert gate(pipeline, BAD).problems == ["regression"]


def test_a_label_from_before_any_push_covers_nothing(gate, gitlab, change):
    gitlab.label(change, by="developer")
    done = gate(gitlab.push_to(change), BAD)
    assert done.code == 1 and "before the merge request had a commit" in done.message("override-refused")


def test_it_carries_into_a_merge_train(gate, gitlab, change):
    gitlab.push_to(change, kind="merged_result")
    gitlab.label(change, by="developer")
    done = gate(gitlab.pipeline_of(change, "merge_train"), BAD)
    assert (done.code, done.report["override"]["sha"]) == (0, change.head)


def test_a_suites_label_lifts_that_suite_alone(gate, gitlab, change):
    pipeline = gitlab.push_to(change)
    gitlab.label(change, by="developer", name="flipgate-override:search")
    assert [gate(pipeline, BAD, "--name", name).code for name in ("search", "support")] == [0, 1]
