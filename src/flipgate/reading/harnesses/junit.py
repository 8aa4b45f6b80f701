"""JUnit XML, as pytest and other test runners write it."""

import re
from collections import Counter
from collections.abc import Sequence

from flipgate.phrases import count, some
from flipgate.reading.harnesses.attempts import Attempt, Attempts, number
from flipgate.reading.harnesses.junit_xml import Element, Report
from flipgate.reading.harnesses.pytest_names import node_id, positions, split_repeats
from flipgate.reading.options import Reading
from flipgate.reading.part import NotResults, Part
from flipgate.reading.plain import names
from flipgate.reading.scores import to_score
from flipgate.reading.text import InputFile
from flipgate.reading.values import EXPECTED_NAMES, INPUT_NAMES, OUTPUT_NAMES, TEXT_NAMES, digest, squash

_VERDICT = "outcome"
_OF_THE_ANSWER = re.compile(r"output|answer|response|actual|predict|result|reason|verdict|got", re.IGNORECASE)


def read_report(file: InputFile, reading: Reading) -> Part:
    report = Report(file)
    attempts = Attempts(file, reading, "junit", selector="nodeid", basis="recorded input and expected answer")
    _add_tests(attempts, _those_that_ran(_merged(report), attempts.part), report.properties)
    _check_totals(report, attempts)
    attempts.note_authors_setup(report.properties)
    return attempts.finish(_VERDICT)


def _check_totals(report: Report, attempts: Attempts) -> None:
    tests, failures, errors, skipped = (
        _total(report.suites, key) for key in ("tests", "failures", "errors", "skipped")
    )
    found = report.found["testcase"]
    if tests and not found:
        fix = "Write it with `pytest --junitxml=results.xml`, which lists every test."
        raise NotResults("this JUnit report has totals and no test cases", fix=fix, path=report.file.name)
    if not report.by_pytest:
        attempts.expect(tests, found, "tests")
    else:
        # pytest counts subtests among its tests, and lists them only if they do not pass.
        attempts.expect(failures + errors + skipped, report.found.total() - found, "tests that did not pass")
        if found < tests and not attempts.part.gaps:
            attempts.part.notes.append(f"It states {tests:,} tests and lists {found:,}: pytest counts subtests too.")
            return
    if 0 < tests - skipped >= failures + errors:
        attempts.stated[_VERDICT] = 1 - (failures + errors) / (tests - skipped)


def _total(suites: Sequence[dict[str, str]], key: str) -> int:
    texts = (suite.get(key, "").strip() for suite in suites)
    return sum(int(text) for text in texts if text.isdecimal() and len(text) < 12)


def _id(test: Element) -> str:
    return "::".join(filter(None, (test.attributes.get(key, "").strip() for key in ("classname", "name"))))


def _merged(report: Report) -> list[Element]:
    """One element for each test of a suite.

    A failed attempt that was retried is an empty element, just like a pass, and a failure in teardown is an element
    of its own. So a test has every outcome that any of its elements has.
    """
    tests: dict[tuple[int, str], Element] = {}
    for element in report.elements():
        if (test := tests.setdefault((element.suite, _id(element)), element)) is not element:
            test.outcomes |= element.outcomes
            test.properties |= element.properties
    return list(tests.values())


def _those_that_ran(tests: list[Element], part: Part) -> list[Element]:
    """Leave out the skipped tests, and say what shows that the run broke off."""
    if broken := [_id(test) for test in tests if test.outcomes.get("error") == "collection failure"]:
        part.gaps.append(f"pytest could not collect {some(broken)}, so tests are missing.")
    if any(not _id(test) or _id(test) == "pytest::internal" for test in tests):
        part.gaps.append("The test run was interrupted.")
    named = [test for test in tests if _id(test)]
    ran = [test for test in named if test.outcomes.keys() != {"skipped"}]
    if skipped := len(named) - len(ran):
        part.notes.append(f"Left out, as skipped or expected to fail: {count(skipped, 'test')}.")
        part.instead = "Every test was skipped."
    return ran


def _add_tests(attempts: Attempts, tests: list[Element], shared: dict[str, str]) -> None:
    ids = split_repeats(list(map(_id, tests)))
    numbered = positions([id for id, _ in ids])
    seen: Counter[str] = Counter()
    hints: list[dict[str, str] | None] = []
    tests.reverse()
    for (id, repeat), positional in zip(ids, numbered, strict=True):
        # Letting go of each element makes room for its row.
        test = tests.pop()
        attempt = _attempt(test, id, shared)
        if positional and (own := _first(test.properties, ("caseid", "id"))):
            attempt.id = f"{id.partition('[')[0]}[{own}]"
        else:
            attempt.positional = positional
        # Reports that were joined hold a test once in each suite.
        seen[attempt.id] += 1
        attempt.run = repeat or str(seen[attempt.id])
        if (row := attempts.add(attempt)) is not None:
            attempts.note_authors_setup(test.properties)
            loose = attempts.positional[row] and not (attempt.content or attempt.error)
            hints.append({k: v for k, v in attempt.metadata.items() if not _OF_THE_ANSWER.search(k)} if loose else None)
    if loose_ids := [id for id, hint in zip(attempts.ids, hints, strict=True) if hint is not None]:
        attempts.part.hints = hints
        attempts.part.notes.append(
            f"Ids such as {some([min(loose_ids)])} are only positions, so they pair rightly only while the cases keep "
            "their order. Give the parameters ids."
        )


def _first(properties: dict[str, str], keys: Sequence[str]) -> str | None:
    by_key = {squash(name): value for name, value in properties.items()}
    return next((by_key[key] for key in keys if by_key.get(key)), None)


def _attempt(test: Element, id: str, shared: dict[str, str]) -> Attempt:
    error = "error" in test.outcomes and "failure" not in test.outcomes
    scores = {_VERDICT: float("failure" not in test.outcomes)}
    costs: dict[str, object] = {"time": number(test.attributes["time"])} if "time" in test.attributes else {}
    metadata = {}
    for name, value in test.properties.items():
        kind, score = names.kind_of(name), to_score(value)
        if score is None or kind == "never" or name == _VERDICT:
            if squash(name) not in TEXT_NAMES:
                metadata[name] = value
        elif kind == "cost":
            costs[name] = score
        else:
            scores[name] = score
    given, expected, output = (_first(test.properties, keys) for keys in (INPUT_NAMES, EXPECTED_NAMES, OUTPUT_NAMES))
    classname = test.attributes.get("classname", "").strip()
    return Attempt(
        id=id,
        scores={} if error else scores,
        costs=costs,
        # Cases share expected answers, and a test that crashed may not have recorded its own.
        content=digest(given, expected) if given and not error else 0,
        input=given,
        output=output,
        error=error,
        selector=node_id(classname, id.removeprefix(f"{classname}::"), test.attributes.get("file")),
        metadata=metadata,
        records=(test.properties, test.attributes, shared),
        line=test.line,
    )
