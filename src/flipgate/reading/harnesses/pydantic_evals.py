"""A serialised `EvaluationReport` of pydantic-evals. It has no overall verdict, so every score is gated."""

import math
import re
from collections import Counter, defaultdict
from typing import Any

from msgspec import Struct

from flipgate.reading.harnesses.attempts import Attempt, Attempts, mapping, number
from flipgate.reading.json_text import shaped
from flipgate.reading.options import Reading
from flipgate.reading.part import Part
from flipgate.reading.text import InputFile
from flipgate.reading.values import dig, digest, label

_WHAT = "a pydantic-evals report"
_REPEAT = re.compile(r" \[([0-9]{1,6})/([0-9]{1,6})\]$")
_UNNAMED = re.compile(r"Case [0-9]+")


class _Result(Struct):
    value: Any = None
    source: Any = None


class _Crash(Struct):
    name: str
    source: Any = None


class _Case(Struct):
    name: str
    inputs: Any
    source_case_name: str | None = None
    expected_output: Any = None
    output: Any = None
    metadata: Any = None
    assertions: dict[str, _Result] = {}
    scores: dict[str, _Result] = {}
    labels: dict[str, _Result] = {}
    metrics: dict[str, Any] = {}
    evaluator_failures: list[_Crash] = []
    task_duration: Any = None

    def results(self) -> dict[str, _Result]:
        return {**self.assertions, **self.scores}


class _Report(Struct):
    cases: list[Any]
    failures: list[Any]
    """Cases whose task raised. Wrong answers are among `cases`."""
    experiment_metadata: Any = None


def read_document(file: InputFile, reading: Reading, document: dict[str, Any]) -> Part:
    report = shaped(document, _Report, file, _WHAT)
    records = [*report.cases, *report.failures]
    cases = shaped(records, list[_Case], file, _WHAT)
    yields = _metrics_by_evaluator(cases)
    attempts = Attempts(file, reading, "pydantic-evals", selector="name", basis="input and expected answer")
    planned = {}
    for index, (case, record) in enumerate(zip(cases, records, strict=True)):
        name = case.source_case_name or case.name
        repeat = _REPEAT.search(case.name) if case.source_case_name else None
        planned[name] = int(repeat[2]) if repeat else 1
        # A crashed evaluator's results are simply absent.
        lost = [own for crash in case.evaluator_failures for own in yields.get(digest(crash.source), [crash.name])]
        attempt = Attempt(
            id=name,
            scores=dict.fromkeys(lost, math.nan) | {own: number(r.value) for own, r in case.results().items()},
            costs={"task_duration": case.task_duration, **case.metrics},
            positional=bool(_UNNAMED.fullmatch(name)),
            run=repeat[1] if repeat else None,
            content=digest(case.inputs, case.expected_output),
            input=case.inputs,
            output=case.output,
            error=index >= len(report.cases) or bool(case.evaluator_failures),
            selector=name,
            metadata=mapping(case.metadata),
            records=(record, {own: r.value for own, r in case.labels.items()}, mapping(report.experiment_metadata)),
        )
        attempts.add(attempt)
    if report.cases and not any(case.results() or case.evaluator_failures for case in cases):
        raise file.error("no case of this report has an assertion or a score", "Add an evaluator to the dataset.")
    attempts.number_namesakes()
    attempts.expect(sum(planned.values()), len(cases), "attempts in its cases' names")
    attempts.note_authors_setup(report.experiment_metadata)
    for source in {digest(r.source): r.source for case in cases for r in case.results().values()}.values():
        attempts.note_setup(judge=label(dig(source, "arguments.model")))
    uses = Counter(name for case in cases for name in case.assertions)
    return attempts.finish(order=sorted(uses, key=lambda name: (-uses[name], name)))


def _metrics_by_evaluator(cases: list[_Case]) -> dict[int, list[str]]:
    """What each evaluator yields where it works. One that yields only labels has an empty list."""
    found: dict[int, dict[str, None]] = defaultdict(dict)
    for case in cases:
        for name, result in case.results().items():
            found[digest(result.source)][name] = None
        for result in case.labels.values():
            found.setdefault(digest(result.source), {})
    return {source: list(names) for source, names in found.items() if source}
