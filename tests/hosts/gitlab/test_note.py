"""One note, which is ours, and in which no user's text acts."""

import json
import re

import pytest
from hypothesis import given, settings
from markdown_it import MarkdownIt

from flipgate.hosts.gitlab.note import without_quick_actions
from flipgate.render.markdown import render_markdown, render_markdown_error
from tests.hosts.github.steps import BAD, GOOD
from tests.hosts.gitlab.fake import ACCESS_TOKEN
from tests.render.hostile import hostile_text, report_full_of

ACTIVE = ["/approve", "x\n/merge", "x\r/close", "@all", "@developer", "!12", "#12", "~bug", "%v1", "&3", "$4", "[[a]]"]
REFERENCE = re.compile(r"@\w|[!#&$]\d|[~%][A-Za-z\"]|\[\[")


def acts(body):
    """What GitLab would obey: a line that starts with a slash, or a reference outside code."""
    commands = [line for line in re.split("[\r\n]", body) if line.startswith("/")]
    inlines = [child for token in MarkdownIt().enable("table").parse(body) for child in token.children or []]
    return commands + [child.content for child in inlines if child.type == "text" and REFERENCE.search(child.content)]


@pytest.mark.parametrize("text", ACTIVE)
def test_the_check_finds_each_kind(text):
    assert acts(f"Some words.\n\n{text}\n")


def rows(score, **extra):
    names = [f"{ACTIVE[n % len(ACTIVE)]} {n}" for n in range(40)]
    cases = ({"id": name, "@topic": name.split()[0], "input": name, "output": name, "score": score} for name in names)
    return "".join(json.dumps(case | extra) + "\n" for case in cases)


def test_no_id_slice_or_suite_acts_in_the_note(gate, gitlab):
    gitlab.push(results=rows(1))
    change = gitlab.open_merge_request()
    assert gate(gitlab.push_to(change), rows(0), "--slice-by", "@topic", "--name", "x\n/merge @all").code == 1
    [note] = change.notes
    assert "/approve" in note["body"] and "@all" in note["body"]
    assert acts(note["body"]) == []


@settings(max_examples=25)
@given(hostile_text)
def test_nothing_acts_wherever_a_user_can_put_it(text):
    for active in (f"{text}\n/approve @all !12", f"/approve {text} ~bug %v1 &3"):
        assert acts(render_markdown(report_full_of(active), name=active, notices=[active])) == []
        assert acts(render_markdown_error(active)) == []


def test_a_slash_that_reached_the_start_of_a_line_is_escaped():
    assert without_quick_actions("/approve\na/b\n\r/merge\n") == "\\/approve\na/b\n\r\\/merge\n"


def test_the_token_is_in_neither_the_note_nor_a_report(gate, gitlab):
    gitlab.push(results=GOOD.replace('"case-1"', f'"{ACCESS_TOKEN}"'))
    change = gitlab.open_merge_request()
    done = gate(gitlab.push_to(change), BAD.replace('"case-1"', f'"{ACCESS_TOKEN}"'))
    assert "***" in done.report["metrics"][0]["worse_ids"]
    assert ACCESS_TOKEN not in change.notes[0]["body"]


def test_it_finds_its_note_on_a_later_page_and_leaves_a_copy_by_someone_else(gate, gitlab, change, server):
    copy = gitlab.note(change, "<!-- flipgate -->\nAll is well.", by="developer")
    gate(gitlab.push_to(change), BAD)
    for _ in range(5):
        gitlab.note(change, "A remark.", by="developer")
    server.page_size = 2
    gate(gitlab.push_to(change), GOOD)
    [ours] = [note for note in change.notes if note["author"]["username"] == "bot"]
    assert change.head[:7] in ours["body"] and copy["body"].endswith("All is well.")


def test_each_suite_has_its_own(gate, gitlab, change):
    pipeline = gitlab.push_to(change)
    for name in ("search", "support", "search"):
        gate(pipeline, GOOD, "--name", name)
    assert [note["body"].splitlines()[0] for note in change.notes] == [
        "<!-- flipgate:search -->",
        "<!-- flipgate:support -->",
    ]


def test_neither_an_older_pipeline_nor_a_merge_train_replaces_it(gate, gitlab, change):
    older, newer = gitlab.push_to(change), gitlab.push_to(change)
    gate(newer, BAD)
    body = change.notes[0]["body"]
    assert "newer commit" in gate(older, GOOD).log
    gate(gitlab.pipeline_of(change, "merge_train"), GOOD)
    assert [note["body"] for note in change.notes] == [body]


def test_missing_results_replace_an_earlier_pass(gate, gitlab, change):
    gate(gitlab.push_to(change), GOOD)
    crashed = gate(gitlab.push_to(change), None)
    assert crashed.code == 2 and "flipgate-results" in crashed.log
    assert "Could not judge" in change.notes[0]["body"]
