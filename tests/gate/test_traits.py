"""What the cases that got worse share. The results are made up."""

import json
from dataclasses import replace

import numpy as np
import pytest
from msgspec.structs import asdict
from scipy.stats import fisher_exact

import flipgate
from benchmarks.calibration.traits import World, shows_a_trait
from flipgate.reading.marks import mark
from flipgate.render.html import render_html
from flipgate.render.markdown import render_markdown
from flipgate.render.terminal import render_terminal
from flipgate.stats.fisher import more_common_p

CASES, WORSE, SHARING, BETTER = 500, 30, 24, 4
FAILING = range(420, CASES)


def row(case, passed):
    answer = json.dumps({"total": case if passed else -1})
    return {"case_id": f"q{case:03}", "score": int(passed), "output": answer, "finish_reason": "stop", "lang": "en"}


def arms():
    before = [row(case, case not in FAILING) for case in range(CASES)]
    after = [row(case, WORSE <= case < FAILING.start + BETTER) for case in range(CASES)]
    return before, after


def compare(before, after, **options):
    return flipgate.compare(before, after, floor=False, history=False, **{"config": {}} | options)


def with_trait(**fields):
    before, after = arms()
    for case in range(SHARING):
        after[case] |= {name: value(case) if callable(value) else value for name, value in fields.items()}
    return before, after


TRAITS = {
    "empty": ({"output": " "}, "now have an empty answer"),
    "truncated": ({"finish_reason": "length"}, "now have an answer truncated at the length limit"),
    "longer": ({"output": json.dumps({"total": -1, "why": "SECRET " * 20})}, "now have a much longer answer"),
    "not-json": ({"output": '{"total": SECRET'}, "no longer parse as JSON"),
    "refusal": ({"output": lambda i: ["I’m sorry, SECRET", "I cannot SECRET"][i % 2]}, "now open with a refusal"),
    "code-fence": ({"output": "```SECRET\n{}\n```"}, "now open with a code fence"),
    "opening": ({"output": lambda i: f"SECRET says that {i}"}, "now open with the same new words"),
    "same-answer": ({"output": lambda i: json.dumps({"total": i})}, "have the same answer as before"),
    "new-value": ({"lang": "SECRET"}, "now share a new value of lang"),
}


@pytest.mark.parametrize("kind", TRAITS)
def test_each_trait_is_found_counted_and_named_without_model_text(kind):
    fields, words = TRAITS[kind]
    report = compare(*with_trait(**fields), answers=True)
    [trait] = [each for each in report.traits if each.kind == kind]
    assert trait.ids == [f"q{case:03}" for case in range(SHARING)]
    assert (trait.worse, trait.held) == (WORSE, CASES - WORSE - BETTER)
    forms = render_terminal(report, width=1000), render_markdown(report).replace("`", "")
    for text in forms:
        assert f"24 of the 30 {words}" in text.partition("Next:")[0]
        assert "; 0 of the 466 others do." in text
    assert "secret" not in (report.to_json() + "".join(forms)).lower()
    assert report.traits == compare(*with_trait(**fields)).traits


def test_a_tag_is_found_without_slice_by_and_said_once():
    before, after = arms()
    for case in [*range(SHARING), *range(100, 112)]:
        before[case] |= {"lang": "de", "tags": ["eu", "b2b"]}
        after[case] |= {"lang": "de", "tags": ["eu", "b2b"]}
    report = compare(before, after)
    assert "24 of the 30 have the tag lang=de; 12 of the 466 others do." in render_terminal(report, width=1000)
    assert len(report.traits) == 1


def test_an_error_is_the_same_whatever_its_numbers_and_only_the_page_quotes_it():
    before, after = (flipgate.read(rows, config={}) for rows in arms())
    errors = [f"SECRET timed out after {case}.5 s" if case < SHARING else None for case in range(CASES)]
    after = replace(after, errors=errors, marks=mark([None] * CASES, [None] * CASES, errors))
    report = compare(before, after, answers=True)
    assert [(trait.kind, len(trait.ids)) for trait in report.traits] == [("error", SHARING)]
    assert "SECRET" not in report.to_json() + render_markdown(report)
    assert "<q>SECRET timed out after 0.5 s</q>" in render_html(report)


@pytest.mark.parametrize(("failed_before", "named"), [("equals: no", ["is-json"]), ("is-json: no", [])])
def test_an_assertion_is_named_unless_every_failure_has_always_been_one(failed_before, named):
    def failing(rows, new):
        results = flipgate.read(rows, config={})
        lines = [None if row["score"] else new if case < WORSE else failed_before for case, row in enumerate(rows)]
        return replace(results, marks=mark([None] * CASES, lines, [None] * CASES), answer=None)

    before, after = arms()
    report = compare(failing(before, None), failing(after, "is-json: no"))
    assert [trait.name for trait in report.traits] == named


def test_what_the_cases_that_held_have_too_is_no_trait():
    before, after = arms()
    assert compare(before, [each | {"output": f"```\n{each['output']}\n```"} for each in after]).traits == []


def test_when_everything_broke_what_is_new_is_still_shown():
    before, after = arms()
    report = compare(before, [each | {"score": 0, "output": ""} for each in after])
    assert [(trait.kind, len(trait.ids), trait.held_with_trait) for trait in report.traits] == [("empty", 420, 80)]


def test_what_noise_gives_both_arms_is_no_trait():
    before, after = arms()
    for case in range(SHARING):
        after[case]["output"] = ""
        before[200 + case] |= {"score": 0, "output": ""}
    assert compare(before, after).traits == []


def test_at_most_three_are_shown_and_none_changes_the_verdict():
    before, after = with_trait(output="```json\n" + "x" * 99, finish_reason="length")
    report, plain = compare(before, after), compare(*arms())
    assert (len(report.traits), plain.traits) == (3, [])
    assert (report.verdict, report.findings[0]) == (plain.verdict, plain.findings[0])


def test_cases_that_a_recheck_cleared_are_left_out():
    before = [row(case, True) for case in range(200)]
    after = [row(case, case >= 6) | ({"output": ""} if case < 6 else {}) for case in range(200)]
    assert [len(trait.ids) for trait in compare(before, after).traits] == [6]
    fresh = {
        arm: [row(case, arm == "recheck_baseline" or case >= 4) | {"run": run} for case in range(6) for run in range(3)]
        for arm in ("recheck_baseline", "recheck_candidate")
    }
    assert [(len(trait.ids), trait.worse) for trait in compare(before, after, **fresh).traits] == [(4, 4)]


@pytest.mark.parametrize("world", [World(40, 6), World(300, 30), World(300, flaky_topic=True)])
def test_flips_dealt_at_random_seldom_show_a_trait(world):
    rng = np.random.default_rng(0)
    assert sum(shows_a_trait(world, rng)["shown"] for _ in range(100)) < 5


@pytest.mark.parametrize("table", [(24, 6, 0, 466), (3, 2, 40, 60), (0, 5, 3, 9), (900, 100, 7000, 1000)])
def test_fishers_test_agrees_with_scipy(table):
    first, second = (np.repeat([True, False], counts) for counts in (table[:2], table[2:]))
    expected = fisher_exact(np.reshape(table, (2, 2)), alternative="greater").pvalue
    assert more_common_p(first, second) == pytest.approx(expected, rel=1e-6)


def test_marks_do_not_grow_with_the_text():
    short, long = (mark(["é" * size], ["a: " + "b" * size], ["c" * size]) for size in (100, 100_000))
    assert [each.nbytes for each in asdict(short).values()] == [each.nbytes for each in asdict(long).values()]
    assert mark(["[" * 100_000, '{"a": [1]}', "42"], [None] * 3, [None] * 3).is_json.tolist() == [False, True, False]


def test_a_null_answer_is_empty_unless_the_arm_records_no_answers():
    before, after = with_trait(output=None)
    assert [(trait.kind, len(trait.ids)) for trait in compare(before, after).traits] == [("empty", SHARING)]
    assert compare(before, [each | {"output": None} for each in after]).traits == []


def erring(rows, cases, error="SECRET timed out after {} s"):
    return [each | {"error": error.format(case)} if case in cases else each for case, each in enumerate(rows)]


def test_cases_with_no_score_share_an_error_that_only_the_page_quotes():
    before, _ = arms()
    after = erring(erring(before, range(SHARING)), range(SHARING, WORSE), "Another error")
    report = compare(before, after, answers=True)
    [trait] = report.traits
    assert (trait.kind, trait.among, trait.ids) == ("error", "unscored", [f"q{case:03}" for case in range(SHARING)])
    assert "24 of the 30 cases with no score now end in the same error." in render_terminal(report)
    assert "SECRET" not in report.to_json() + render_markdown(report) + render_html(compare(before, after))
    assert "<q>SECRET timed out after 0 s</q>" in render_html(report)


def test_errors_that_both_arms_have_as_often_are_no_trait():
    before, _ = arms()
    assert compare(erring(before, range(5)), erring(before, range(5, 10))).traits == []


def test_a_comment_gives_the_values_of_plain_settings_alone():
    def arm(temperature, word):
        hidden = {"api_key": f"KEY-{word}", "host": f"https://me:KEY-{word}@example.com"}
        config = {"temperature": temperature, "persona": f"You are a PROSE {word} bot", **hidden}
        return [row(case, True) | {"config": config} for case in range(20)]

    report = compare(arm(0, "old"), arm(0.7, "new"), answers=True)
    markdown, html = render_markdown(report), render_html(report)
    assert "`config.temperature` from `0` to `0.7`" in markdown
    assert "`config.api_key`" in markdown
    assert "KEY" not in report.to_json() + markdown + html
    assert "PROSE" not in report.to_json() + markdown + render_html(compare(arm(0, "old"), arm(0.7, "new")))
    assert "You are a PROSE new bot" in html
