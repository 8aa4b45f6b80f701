"""promptfoo's JSON and JSONL output, in schema versions 1 to 3."""

from typing import Annotated, Any

from msgspec import Meta, Struct, field

from flipgate.reading.harnesses.attempts import Attempt, mapping, number
from flipgate.reading.harnesses.promptfoo_tests import VERDICT, Column, Tests, own_variables, scores_of
from flipgate.reading.json_text import Rows, shaped
from flipgate.reading.options import Reading
from flipgate.reading.part import NotResults, Part
from flipgate.reading.text import InputFile
from flipgate.reading.values import LENGTH_STOPS, dig, digest, label

_WHAT = "promptfoo's output"
_BASIS = "variables and assertions"
_ERROR = 2
"""The `failureReason` of a test that could not be run or graded."""

_Count = Annotated[int, Meta(ge=0, lt=1 << 40)]


class _Assertion(Struct):
    type: Any = None
    value: Any = None
    threshold: Any = None
    provider: Any = None
    parts: "list[_Assertion] | None" = field(name="assert", default=None)

    def content(self) -> list[Any]:
        return [self.type, self.value, self.threshold, [part.content() for part in self.parts or ()]]


class _Test(Struct):
    description: Any = None
    vars: dict[str, Any] | None = None
    assertions: list[_Assertion] | None = field(name="assert", default=None)
    metadata: Any = None
    options: Any = None


class _Response(Struct, rename="camel"):
    output: Any = None
    cached: bool | None = None
    finish_reason: str | None = None
    token_usage: Any = None


class _Row(Struct, rename="camel"):
    success: bool
    score: Any = None
    named_scores: dict[str, Any] | None = None
    failure_reason: int | None = None
    error: Any = None
    grading_result: Any = None
    test_case: _Test = field(default_factory=_Test)
    vars: dict[str, Any] | None = None
    prompt: Any = None
    provider: Any = None
    response: _Response | None = None
    prompt_idx: _Count | None = None
    test_idx: _Count = 0
    repeat_index: _Count | None = None
    latency_ms: Any = None
    cost: Any = None

    def errored(self) -> bool:
        """`error` is filled in for wrong answers too. Before `failureReason`, an error had no answer to grade."""
        if self.failure_reason is not None:
            return self.failure_reason == _ERROR
        answered = self.response is not None and self.response.output is not None
        return bool(self.error) and not (self.success or self.grading_result or answered)


class _Stats(Struct):
    successes: _Count = 0
    failures: _Count = 0
    errors: _Count = 0


class _Summary(Struct):
    results: list[Any] = []
    stats: _Stats = field(default_factory=_Stats)


def read_lines(file: InputFile, reading: Reading, rows: Rows) -> Part:
    tests = Tests(file, reading, _BASIS)
    for line, record in rows:
        _add(tests, record, line)
    return tests.finish()


def read_document(file: InputFile, reading: Reading, document: dict[str, Any]) -> Part:
    inner = document["results"]
    summary = shaped(inner if isinstance(inner, dict) else document, _Summary, file, _WHAT)
    total = summary.stats.successes + summary.stats.failures + summary.stats.errors
    if total and not summary.results:
        fix = "Write them with `promptfoo eval --output results.json`."
        raise NotResults("this promptfoo output has totals and no results for single tests", fix=fix, path=file.name)
    tests = Tests(file, reading, _BASIS)
    for record in summary.results:
        _add(tests, record, 0)
    tests.attempts.expect(total, len(summary.results), "results")
    if total:
        tests.attempts.stated[VERDICT] = summary.stats.successes / total
    repeats = dig(document, "runtimeOptions.repeat")
    return tests.finish(repeats if isinstance(repeats, int) and 1 <= repeats <= len(summary.results) else None)


def _add(tests: Tests, record: Any, line: int) -> None:
    row = shaped(record, _Row, tests.attempts.file, _WHAT, line)
    test, response = row.test_case, row.response or _Response()
    variables = own_variables(test.vars or row.vars or {})
    assertions = test.assertions or []
    provider = _names(row.provider, "label", "id") or [""]
    error = row.errored()
    named = {name: number(value) for name, value in (row.named_scores or {}).items()}
    attempt = Attempt(
        id=label(test.description) or "",
        scores={} if error else scores_of(row.success, None if row.score is None else number(row.score), named),
        costs={"latency_ms": row.latency_ms, "cost": row.cost, "tokens": mapping(response.token_usage).get("total")},
        content=digest(variables, sorted(digest(assertion.content()) for assertion in assertions)),
        output=response.output,
        error=error,
        truncated=None if response.finish_reason is None else response.finish_reason in LENGTH_STOPS,
        cached=bool(response.cached),
        metadata={name: value for name, value in mapping(test.metadata).items() if not name.startswith("_")},
        records=(record, {"model": provider}),
        line=line,
    )
    prompt = (_names(row.prompt, "label", "display") or [""])[0]
    if tests.add(attempt, variables, Column(provider, prompt, row.prompt_idx), row.test_idx, row.repeat_index):
        tests.attempts.note_setup(model=provider[-1])
        for judge in filter(None, (mapping(test.options).get("provider"), *(a.provider for a in assertions))):
            tests.attempts.note_setup(judge=next(iter(_names(judge, "id")), None))


def _names(value: object, *keys: str) -> list[str]:
    """Of something that is written as its name, or as an object with names under these keys."""
    found = map(value.get, keys) if isinstance(value, dict) else [value]
    return list(dict.fromkeys(filter(None, map(label, found))))
