"""DeepEval's test-run JSON."""

import math
import re
from statistics import fmean
from typing import Annotated, Any

from msgspec import Meta, Struct

from flipgate.reading.harnesses.attempts import Attempt, Attempts, mapping, number
from flipgate.reading.harnesses.pytest_names import positions, split_repeats
from flipgate.reading.json_text import shaped
from flipgate.reading.options import Reading
from flipgate.reading.part import NotResults, Part
from flipgate.reading.text import InputFile
from flipgate.reading.values import digest

_VERDICT = "success"
_WHAT = "a DeepEval test run"
_UNNAMED = re.compile(r"(conversational_)?test_case_[0-9]+")

_Count = Annotated[int, Meta(ge=0, lt=1 << 40)]


class _Metric(Struct, rename="camel"):
    name: str
    score: Any = None
    threshold: Any = None
    success: bool | None = None
    error: Any = None
    flaky: bool | None = None
    evaluation_model: Any = None


class _Turn(Struct):
    role: str = "user"
    content: Any = None
    input: Any = None


class _Case(Struct, rename="camel"):
    name: str
    success: bool | None = None
    metrics_data: list[_Metric] | None = None
    input: Any = None
    expected_output: Any = None
    actual_output: Any = None
    scenario: Any = None
    expected_outcome: Any = None
    turns: list[_Turn] = []
    tags: Any = None
    metadata: Any = None
    additional_metadata: Any = None
    run_duration: Any = None
    evaluation_cost: Any = None


class _Total(Struct):
    metric: str
    scores: list[Any] = []


class _Run(Struct, rename="camel"):
    test_cases: list[Any] = []
    conversational_test_cases: list[Any] = []
    metrics_scores: list[_Total] = []
    test_passed: _Count | None = None
    test_failed: _Count | None = None
    hyperparameters: Any = None


def read_document(file: InputFile, reading: Reading, document: dict[str, Any]) -> Part:
    run = shaped(document.get("testRunData") or document, _Run, file, _WHAT)
    records = [*run.test_cases, *run.conversational_test_cases]
    total = (run.test_passed or 0) + (run.test_failed or 0)
    if not records and (total or "testRunLink" in document):
        fix = "Set DEEPEVAL_RESULTS_FOLDER before the run, and name the file that DeepEval writes there."
        raise NotResults("this DeepEval file has only totals or a link, and no test cases", fix=fix, path=file.name)
    cases = shaped(records, list[_Case], file, _WHAT)
    attempts = Attempts(file, reading, "deepeval", selector="name", basis="input and expected answer")
    names = split_repeats([case.name for case in cases])
    numbered = positions([name for name, _ in names])
    for case, record, (name, repeat), positional in zip(cases, records, names, numbered, strict=True):
        attempt = _attempt(case, name, (record, mapping(run.hyperparameters)))
        attempt.run, attempt.positional = repeat, positional or bool(_UNNAMED.fullmatch(name))
        if attempts.add(attempt) is not None:
            for metric in case.metrics_data or ():
                _note_metric(attempts, metric)
    attempts.number_namesakes()
    attempts.expect(total, len(cases), "test cases")
    attempts.note_authors_setup(run.hyperparameters)
    if total:
        attempts.stated[_VERDICT] = (run.test_passed or 0) / total
    for stated in run.metrics_scores:
        if stated.scores and not math.isnan(mean := fmean(map(number, stated.scores))):
            attempts.stated.setdefault(stated.metric, mean)
    return attempts.finish(_VERDICT)


def _attempt(case: _Case, name: str, records: tuple[dict[str, Any], ...]) -> Attempt:
    metrics = case.metrics_data or []
    scores: dict[str, float] = {}
    # A metric that raised makes DeepEval fail the case, although nobody knows how the case did.
    undecided = case.success is None or any(metric.error and not metric.flaky for metric in metrics)
    scores[_VERDICT] = math.nan if undecided else float(bool(case.success))
    verdicts = {}
    for metric in metrics:
        own = next(own for own in _numbered(metric.name, len(scores)) if own not in scores)
        scores[own] = math.nan if metric.error else number(metric.score)
        verdicts[f"{own}.success"] = None if metric.error else metric.success
    # A simulated user says something else in each run, so a scenario names the case better than its turns do.
    given = case.input or case.scenario or [turn.content or turn.input for turn in case.turns if turn.role == "user"]
    answers = [turn.content for turn in case.turns if turn.role == "assistant"]
    return Attempt(
        id=name,
        scores=scores,
        costs={"run_duration": case.run_duration, "evaluation_cost": case.evaluation_cost},
        content=digest(given or None, case.expected_output or case.expected_outcome),
        input=given or None,
        output=answers or case.actual_output,
        error=any(metric.error for metric in metrics),
        selector=name,
        metadata={"tags": case.tags, **mapping(case.additional_metadata), **mapping(case.metadata)},
        records=(verdicts, *records),
    )


def _numbered(name: str, most: int) -> list[str]:
    """Names for a metric that one case uses several times."""
    return [name, *(f"{name} #{n}" for n in range(2, most + 2))]


def _note_metric(attempts: Attempts, metric: _Metric) -> None:
    """Metrics such as Bias have changed direction between releases, so the verdicts decide it and not the name."""
    attempts.note_setup(judge=metric.evaluation_model)
    margin = number(metric.score) - number(metric.threshold)
    if metric.success is not None and not metric.error and abs(margin) > 0:
        attempts.directions[metric.name] = "higher" if metric.success == (margin > 0) else "lower"
