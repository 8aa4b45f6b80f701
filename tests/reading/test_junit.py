import pytest

import flipgate
from flipgate.reading.pytest_names import node_id
from tests.reading.helpers import FIXTURES, attempts, codes, moves, refusal, scores, write

FOLDER = FIXTURES / "pytest-junit"
FAILURE = '<failure message="no"/>'


def case(name, inside="", **properties):
    recorded = "".join(f'<property name="{key}" value="{value}"/>' for key, value in properties.items())
    return f'<testcase classname="t" name="{name}"><properties>{recorded}</properties>{inside}</testcase>'


def suite(*cases, attributes=""):
    return f"<testsuite {attributes}>{''.join(cases)}</testsuite>"


def test_retries_teardowns_and_expected_failures():
    found = {id.partition("::")[2]: score for id, score in scores(FOLDER / "extra/edges.xml").items()}
    assert found == {
        "test_exception_in_body": 0,
        "test_fails_then_teardown_errors": 0,
        "test_passes_then_teardown_errors": None,
        "test_xpass": 1,
        "test_xpass_strict": 0,
        "test_fails_every_try": 0,
        "test_ids[same0]": 1,
        "test_ids[same1]": 1,
        "test_ids[caf\\xe9 [a::b]\\nx]": 1,
    }


def test_a_collection_error_is_incomplete():
    report = flipgate.compare(FOLDER / "baseline.xml", FOLDER / "extra/collection_error.xml")
    assert "incomplete" in codes(report, "block")
    assert any("could not collect tests.test_broken" in finding.message for finding in report.findings)


def test_runs_that_broke_off_or_lost_tests_have_gaps():
    def gaps(*cases, attributes=""):
        return flipgate.read(write("r.xml", suite(case("a"), *cases, attributes=attributes))).gaps

    assert gaps('<testcase time="0.000"/>') == ["The test run was interrupted."]
    assert gaps(attributes='name="jest" tests="3"') == ["It states 3 tests, and holds 1."]
    assert gaps(attributes='name="pytest" tests="3" failures="1"')
    # These are subtests that passed.
    assert not gaps(attributes='name="pytest" tests="3"')


def test_reordered_positional_ids_are_refused_with_the_cause():
    arms = [FOLDER / f"extra/{arm}_positional_ids.xml" for arm in ("baseline", "candidate")]
    assert "only positions, and the cases were reordered" in str(refusal(*arms))
    assert "reordered" in str(refusal(arms))
    same_order = flipgate.compare(arms[0], arms[0])
    assert moves(same_order) == (31, 0, 0) and any("only positions" in note for note in same_order.candidate.notes)


@pytest.mark.parametrize("recorded", ["case_id", "input"])
def test_positional_ids_pair_by_a_recorded_id_or_input(recorded):
    for name, order in (("a.xml", "xyz"), ("b.xml", "zxy")):
        tests = [case(f"test[case{n}]", FAILURE * (key == "x"), **{recorded: key}) for n, key in enumerate(order)]
        write(name, suite(*tests))
    assert moves(flipgate.compare("a.xml", "b.xml")) == (3, 0, 0)


def test_what_each_run_records_afresh_is_no_sign_of_a_reorder():
    for name, labels in (("a.xml", "xy"), ("b.xml", "yx")):
        write(name, suite(*(case(f"test[case{n}]", trace=f"{name}{n}", predicted=labels[n]) for n in (0, 1))))
    assert moves(flipgate.compare("a.xml", "b.xml")) == (2, 0, 0)


def test_properties_are_scores_costs_fields_and_setup():
    results = flipgate.read(write("r.xml", suite(case("a", tone=0.5, latency=3, level=2, model="m", topic="x"))))
    assert {name: metric.role for name, metric in results.metrics.items()} == {
        "outcome": "verdict",
        "tone": "score",
        "latency": "cost",
    }
    assert (results.fields["topic"], results.fields["level"], results.setup) == (["x"], ["2"], {"model": ["m"]})


def test_pytest_repeat_and_joined_reports_are_repeats():
    expected = {"t::a[x]": [1, 0], "t::b": [1, 1]}
    repeated = suite(case("a[x-1-2]"), case("a[x-2-2]", FAILURE), case("b[1-2]"), case("b[2-2]"))
    joined = f"<testsuites>{suite(case('a[x]'), case('b'))}{suite(case('a[x]', FAILURE), case('b'))}</testsuites>"
    assert (
        attempts(flipgate.read(write("a.xml", repeated))) == attempts(flipgate.read(write("b.xml", joined))) == expected
    )
    assert len(scores(write("sums.xml", suite(case("add[1-2]"), case("add[2-2]"), case("add[3-4]"))))) == 3


@pytest.mark.parametrize(
    ("classname", "file", "expected"),
    [
        ("tests.test_a", None, "tests/test_a.py::test[x]"),
        ("tests.test_a.TestB.TestC", None, "tests/test_a.py::TestB::TestC::test[x]"),
        ("v1.2.test_a.lower", "v1.2/test_a.py", "v1.2/test_a.py::lower::test[x]"),
        ("tests.test_a.TestB", "tests/base.py", "tests/test_a.py::TestB::test[x]"),
    ],
)
def test_node_ids(classname, file, expected):
    assert node_id(classname, "test[x]", file) == expected


@pytest.mark.parametrize("entity", ['<!ENTITY e "text">', '<!ENTITY e SYSTEM "beside.txt">'])
def test_entities_are_refused(entity):
    write("beside.txt", "text")
    assert "entities" in str(refusal(write("r.xml", f"<!DOCTYPE testsuite [{entity}]>{suite(case('&e;'))}")))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("<testsuite>\n<testcase name='a'/>\n<testc", "r.xml:3: invalid XML"),
        ("<testsuite>" * 200, "nested more than 100 deep"),
        ("<coverage/>", "starts with <coverage>"),
        ('<testsuite tests="4"/>', "totals and no test cases"),
        (suite(case("a", "<skipped/>")), "Every test was skipped"),
    ],
)
def test_reports_that_cannot_be_used(text, words):
    assert words in str(refusal(write("r.xml", text)))
