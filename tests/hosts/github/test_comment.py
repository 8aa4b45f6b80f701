"""One comment for each suite, and what it remembers."""

import json

import pytest

from flipgate.hosts.comment import REMEMBERED_BLOCKS
from flipgate.render.markdown import COMMENT_LIMIT
from tests.hosts.github.fake import BOT, FORK, TOKEN
from tests.hosts.github.server import HANG
from tests.hosts.github.steps import BAD, GOOD
from tests.hosts.loopback import Answer


def bodies(github):
    return [comment["body"] for _, comment in github.comments]


def test_each_suite_keeps_its_own_comment_and_reports(github, run, pull):
    names = ["", "chat", "chat-2", "Chat", "chat 2", "a --> b", "../x", "日本語"]
    step = None
    for candidate in (BAD, GOOD):
        trigger, paths = github.push_to(pull), set()
        for name in names:
            step = run(trigger, candidate, name=name, after=step)
            paths.add(step.outputs["report-json"].lower())
        assert len(github.comments) == len(paths) == len(names)
    assert all(path.startswith("flipgate-report/") and "/." not in path for path in paths)
    assert all(body.splitlines()[0].count("-->") == 1 for body in bodies(github))


@pytest.mark.parametrize("login", [BOT, "a-person", "an-app[bot]"])
def test_only_our_own_comment_is_edited_on_any_page(github, server, run, pull, login):
    github.login, server.page_size = login, 2
    trigger = github.push_to(pull)
    run(trigger, BAD)
    [genuine] = bodies(github)
    github.comments.clear()
    for by in {BOT, "a-person", "an-app[bot]", "another-app[bot]", "author", None} - {login}:
        github.comment(pull, genuine, by)
    github.comment(pull, f"Quoted by another tool:\n{genuine}", login)
    others = bodies(github)
    for _ in range(2):
        assert run(trigger, GOOD).verdict == "pass"
        assert bodies(github)[:-1] == others


@pytest.mark.parametrize("about_the_user", [None, Answer(200, {}), Answer(501)])
def test_the_workflows_comment_is_taken_on_when_the_token_does_not_say_whose_it_is(
    github, server, run, pull, about_the_user
):
    run(github.push_to(pull), BAD)
    github.login = "an-app[bot]"
    if about_the_user:
        server.fail("user", about_the_user)
    step = run(github.push_to(pull), GOOD)
    [body] = bodies(github)
    assert step.summary.splitlines()[0] in body


def test_on_problem_stays_quiet_until_there_is_one(github, run, pull):
    run(github.push_to(pull), GOOD, comment="on-problem")
    assert not github.comments
    run(github.push_to(pull), BAD, comment="on-problem")
    step = run(github.push_to(pull), GOOD, comment="on-problem")
    [body] = bodies(github)
    assert step.summary.splitlines()[0] in body


def test_never_does_not_even_look(github, server, run, pull):
    for candidate in (GOOD, BAD, ""):
        run(github.push_to(pull), candidate, comment="never")
        assert not [route for route in server.routes if "comment" in route]


def test_a_run_for_an_older_head_leaves_the_comment(github, run, pull):
    older, newer = github.push_to(pull), github.push_to(pull)
    run(newer, BAD)
    before = bodies(github)
    step = run(older, GOOD)
    assert (step.code, bodies(github)) == (0, before) and "newer commit" in step.summary


def test_the_comment_names_its_commit_and_links_to_its_run(github, run, pull):
    trigger = github.push_to(pull)
    run(trigger, BAD)
    footer = bodies(github)[0].splitlines()[-1]
    assert (
        pull.head[:7] in footer and f"(https://github.example/example/app/actions/runs/{trigger.run['id']})" in footer
    )


def test_a_head_that_cannot_be_checked_stops_an_edit_but_not_a_first_comment(github, server, run, pull):
    server.fail("pull", Answer(500))
    run(github.push_to(pull), BAD)
    [posted] = bodies(github)
    assert "not posted or updated" in run(github.push_to(pull), GOOD).summary
    assert bodies(github) == [posted]


@pytest.mark.parametrize("inputs", [{"candidate": "gone.jsonl"}, {"comment": "alwys"}, {"fail_on": "x"}])
def test_an_error_replaces_a_pass(github, run, pull, inputs):
    trigger = github.push_to(pull)
    passed = run(trigger, GOOD)
    failed = run(trigger, GOOD, **inputs)
    [body] = bodies(github)
    assert failed.code == 2 and failed.summary in body and passed.summary.splitlines()[0] not in body


def test_a_pass_after_a_block_is_remembered_through_re_runs_and_errors(github, run, pull):
    trigger = github.push_to(pull)
    run(trigger, BAD)
    for _ in range(2):
        assert run(trigger, GOOD).problems == ["blocked-earlier"]
        assert run(trigger, "").code == 2
    assert run(trigger, GOOD, name="other").verdict == "pass"
    assert run(github.push_to(pull), GOOD).verdict == "pass"
    assert run(github.push_to(pull, force_to=trigger.run["head_sha"]), GOOD).problems == ["blocked-earlier"]
    github.push(results=GOOD)
    assert run(github.pull_run(pull), GOOD).verdict == "pass"


def test_a_config_can_make_an_earlier_block_stand_until_a_label_lifts_it(github, server, run):
    github.push({"flipgate.yml": "levels: {blocked-earlier: block}\n"}, results=GOOD)
    pull = github.open_pull()
    trigger = github.push_to(pull)
    run(trigger, BAD)
    step = run(trigger, GOOD)
    assert (step.code, step.problems) == (1, ["blocked-earlier"])
    github.label(pull, "flipgate-override", by="maintainer")
    assert run(trigger, GOOD).outputs["overridden"] == "true"
    server.fail("comments", Answer(500))
    assert run(trigger, GOOD).code == 2


def test_the_memory_is_bounded_and_fits_its_room(github, run, pull):
    trigger = github.push_to(pull)
    run(trigger, BAD, name="N" * 100)
    [(_, comment)] = github.comments
    comment["body"] = comment["body"].replace("blocked: ", "blocked: " + "".join(f"{n:012} " for n in range(99)))
    run(trigger, BAD, name="N" * 100)
    header = comment["body"].partition("\n\n")[0]
    assert len(header.splitlines()[1].split()) == REMEMBERED_BLOCKS + 3 and len(header) + COMMENT_LIMIT < 65_000
    assert run(trigger, GOOD, name="N" * 100).problems == ["blocked-earlier"]


def test_case_ids_forge_no_marker_and_leak_no_token_in_a_comment_that_fits(github, run, pull):
    def rows(score):
        ids = (f"{n}\n<!-- flipgate -->\n<!-- blocked: 0 --> {'語' * 200}" if n else TOKEN for n in range(3000))
        return "".join(json.dumps({"case_id": case, "score": score}) + "\n" for case in ids)

    github.push(results=rows(1))
    step = run(github.push_to(pull), rows(0))
    [body] = bodies(github)
    assert step.code == 1 and len(body.encode()) < 65_536 and len(step.summary.encode()) <= 1024**2
    assert [line.startswith("<!--") for line in body.splitlines()].count(True) == 2
    assert TOKEN not in body + step.read("report-html")


@pytest.mark.parametrize("fault", [Answer(502), HANG])
@pytest.mark.parametrize("landed", [True, False])
def test_a_retried_post_leaves_one_comment(github, server, run, pull, fault, landed):
    run.launcher.timeout = 1
    server.fail("post_comment", fault, times=1, done_anyway=landed)
    step = run(github.push_to(pull), BAD)
    assert (step.code, len(github.comments)) == (1, 1) and "not posted" not in step.summary
    assert server.routes.count("post_comment") == (1 if landed else 2)


def test_a_second_copy_is_deleted(github, run, pull):
    run(github.push_to(pull), GOOD)
    github.comment(pull, bodies(github)[0], BOT)
    step = run(github.push_to(pull), BAD)
    [body] = bodies(github)
    assert step.summary.splitlines()[0] in body


@pytest.mark.parametrize(("candidate", "code"), [(GOOD, 0), (BAD, 1)], ids=["pass", "block"])
def test_a_read_only_token_keeps_the_verdict_and_names_the_permission(github, run, pull, candidate, code):
    github.scopes.remove("pull-requests: write")
    step = run(github.push_to(github.open_pull(FORK)), candidate)
    assert (step.code, step.verdict) == (code, ["pass", "block"][code])
    assert "pull-requests: write" in step.summary and "fork" in step.summary


def test_a_comment_of_release_0_1_is_taken_over_with_its_memory(github, run):
    # The marker and the key are those that 0.1.0 writes for this suite, head and baseline.
    github.store = lambda _: "b" * 40
    github.push(results=GOOD)
    del github.store
    pull = github.open_pull()
    github.commits["a" * 40] = github.commits[github.main]
    trigger = github.push_to(pull, force_to="a" * 40)
    stored = github.comment(pull, "<!-- flipgate:chat-bot_eff2a656 -->\n<!-- blocked: f39f39b37e9d -->\n\nOld.", BOT)
    assert run(trigger, GOOD, name="Chat bot").problems == ["blocked-earlier"]
    assert github.comments_on(pull) == [stored] and "Old." not in stored["body"]
