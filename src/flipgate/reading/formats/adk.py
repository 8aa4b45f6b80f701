"""Google ADK's `*.evalset_result.json`."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from flipgate.reading.content import Content
from flipgate.reading.records import Facts, Record, named_lines
from flipgate.reading.values import dig, digest, label, mapping

NAME = "adk"

_WHAT = "an ADK eval set result"
_VERDICT = "final_eval_status"
_PASSED = {1: True, 2: False}
"""By status. 3 is not evaluated, and 4 is a figure that neither passes nor fails."""


class _Metric(Struct):
    metric_name: str
    score: Any = None
    threshold: Any = None
    eval_status: int = 3
    details: Any = None


class _Case(Struct):
    eval_id: str
    final_eval_status: int
    eval_set_id: str = ""
    repetition_index: int | None = None
    overall_eval_metric_results: list[_Metric] = []
    eval_metric_result_per_invocation: list[Any] = []


def recognises(content: Content) -> bool:
    return content.has("eval_set_result_id", "eval_case_results")


def read(content: Content, facts: Facts) -> Iterator[Record]:
    facts.selector, facts.basis, facts.verdict = "eval_id", "input and expected answer", _VERDICT
    facts.namesakes = "repeats"
    for raw in content.shaped(content.document["eval_case_results"], list[Any], _WHAT):
        case = content.shaped(raw, _Case, _WHAT)
        metrics, turns = case.overall_eval_metric_results, case.eval_metric_result_per_invocation
        for metric in metrics:
            facts.infer_direction(metric.metric_name, metric.score, metric.threshold, _PASSED.get(metric.eval_status))
        # An agent that crashed is marked as failed, and has no metric.
        passed = _PASSED.get(case.final_eval_status) if metrics else None
        given = _text(turns, "expected_invocation.user_content") or _text(turns, "actual_invocation.user_content")
        expected = _text(turns, "expected_invocation.final_response")
        yield Record(
            id=case.eval_id,
            run=case.repetition_index,
            group=(("task", case.eval_set_id),),
            # With no expected conversation the user is simulated, and says something else in each run.
            content=digest(_text(turns, "expected_invocation.user_content"), expected) if passed is not None else 0,
            selector=case.eval_id,
            input=given,
            expected=expected,
            answer=_text(turns, "actual_invocation.final_response"),
            reason=named_lines({metric.metric_name: _rationales(metric) for metric in metrics}),
            failures=named_lines({metric.metric_name: "failed" for metric in metrics if metric.eval_status == 2}),
            error=passed is None,
            scores={_VERDICT: passed} | {metric.metric_name: metric.score for metric in metrics},
            raw=[raw],
        )


def _items(value: object, path: str) -> list[dict[str, Any]]:
    return list(map(mapping, found)) if isinstance(found := dig(value, path), list) else []


def _text(turns: list[Any], path: str) -> str | None:
    return "\n\n".join(filter(None, (label(p.get("text")) for t in turns for p in _items(t, f"{path}.parts")))) or None


def _rationales(metric: _Metric) -> str:
    return " ".join(filter(None, (label(each.get("rationale")) for each in _items(metric.details, "rubric_scores"))))
