"""An OpenAI evals log: a spec, a final report, and several events for each sample, in any order."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from flipgate.reading.content import Content
from flipgate.reading.records import Facts, Record
from flipgate.reading.scores import number
from flipgate.reading.values import dig, digest, label, mapping

NAME = "openai-evals"

_VERDICT = "correct"
_WHAT = "an OpenAI evals log"
_HALF = 1 << 32


class _Spec(Struct):
    completion_fns: list[str] = []
    base_eval: str = ""
    run_config: Any = None


class _Line(Struct):
    spec: _Spec | None = None
    final_report: dict[str, Any] | None = None
    sample_id: str | None = None
    type: str = ""
    data: Any = None


def recognises(content: Content) -> bool:
    starts = (["spec"], ["final_report"], ["event_id", "sample_id", "type", "data"])
    return content.sheet is None and any(content.rows_have(*keys) for keys in starts)


def read(content: Content, facts: Facts) -> Iterator[Record]:
    """A first pass counts each sample's events, so that the second need hold only the samples that are under way."""
    spec, report = _Spec(), None
    remaining: Counter[str] = Counter()
    matches: Counter[bool] = Counter()
    for line, raw in content.rows():
        event = content.shaped(raw, _Line, _WHAT, line)
        if event.spec and remaining:
            raise content.file.error("a second run starts here", "Keep each run in a file of its own.", line)
        spec, report = event.spec or spec, report if event.final_report is None else event.final_report
        if event.sample_id:
            remaining[event.sample_id] += 1
            if event.type == "match":
                matches[number(dig(event.data, "correct")) == 1] += 1
    facts.basis, facts.order = "last user message and expected answer", ["score", "accuracy"]
    facts.verdict = _VERDICT if matches else None
    _check_totals(facts, spec, report, list(remaining), matches)

    under_way: dict[str, list[dict[str, Any]]] = defaultdict(list)
    has_results = False
    for line, raw in content.rows():
        if id := raw.get("sample_id"):
            under_way[id].append(raw)
            remaining[id] -= 1
            if not remaining[id]:
                del remaining[id]
                record = _record(under_way.pop(id), spec, bool(matches), line)
                has_results |= bool(record.scores or record.error)
                yield record
    if report is not None and not has_results:
        fix = "Run oaieval with --record_path FILE, on an eval that records a match or a score for each sample."
        raise content.not_results("this OpenAI evals log has a final report and no scores for single samples", fix)
    facts.order = facts.order if has_results else []


def _record(events: list[dict[str, Any]], spec: _Spec, has_matches: bool, line: int) -> Record:
    data: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for event in events:
        data[event.get("type", "")].append(mapping(event.get("data")))
    scores, others = defaultdict(list), {}
    for own in (*({_VERDICT: number(match.get("correct"))} for match in data["match"]), *data["metrics"]):
        for name, value in own.items():
            if isinstance(value, int | float) or name == "score":
                scores[name].append(number(value))
            else:
                others[name] = value
    # The grader's answer was none of its choices, for which the log has the lowest score.
    invalid = any("__invalid__" in own.values() for own in data["metrics"])
    errors = [label(own.get("message")) or True for own in data["error"]]
    # Later samplings are those of a grader.
    sampling, *grading = data["sampling"] or [{}]
    prompt, expected = sampling.get("prompt"), dig(data["match"], "0.expected")
    question = _question(prompt)
    # Half of the content would read as an edit of the case.
    is_whole = digest(question) and (data["match"] or not has_matches)
    return Record(
        # The id ends in the sample's place in its file.
        id=events[0]["sample_id"],
        group=(("task", spec.base_eval),) if spec.base_eval else None,
        positional=True,
        content=digest(question) % _HALF * _HALF + digest(expected) % _HALF if is_whole else 0,
        input=question,
        expected=expected,
        prompt=dig(prompt, "0.content") if dig(prompt, "0.role") == "system" else None,
        answer=_sampled(sampling),
        reason=label(_sampled(grading[-1])) if grading else None,
        error=next(iter(errors), invalid and "The grader's choice is invalid."),
        served_model=label(sampling.get("model")),
        # A sample that is checked several times gets the mean.
        scores={name: None if invalid else sum(own) / len(own) for name, own in scores.items()},
        metadata=others,
        raw=(events[0], {"model": spec.completion_fns}),
        line=line,
    )


def _sampled(sampling: dict[str, Any]) -> object:
    sampled = sampling.get("sampled")
    return sampled[0] if isinstance(sampled, list) and len(sampled) == 1 else sampled


def _question(prompt: object) -> object:
    """The last thing that the user says. The instructions and examples before it are the prompt under test."""
    if isinstance(prompt, list):
        messages = [mapping(message) for message in prompt]
        return next((m.get("content") for m in reversed(messages) if m.get("role") == "user"), prompt)
    if isinstance(prompt, str):
        return prompt.rpartition("User: ")[2].rstrip().removesuffix("Assistant:")
    return prompt


def _check_totals(
    facts: Facts, spec: _Spec, report: dict[str, Any] | None, ids: list[str], matches: Counter[bool]
) -> None:
    for place, name in enumerate(spec.completion_fns):
        facts.note(**{"judge" if place else "model": name})
    if report is None:
        facts.gaps.append("It has no final report, so the eval did not finish.")
        return
    for name, value in report.items():
        facts.state_mean(name, value)
    if dig(spec.run_config, "max_samples") is None:
        places = (id.rpartition(".")[2] for id in ids)
        last = max((int(place) for place in places if place.isdecimal() and len(place) < 12), default=-1)
        facts.expect(last + 1, len(ids), "samples by their numbers")
    if matches and (accuracy := facts.means.get("accuracy")) is not None:
        facts.state_mean(_VERDICT, accuracy)
        # The final report may be written before the events are. Other evals have an accuracy of their own.
        found = matches[True] / matches.total()
        basic = str(dig(spec.run_config, "eval_spec.cls") or "evals.elsuite.basic.").startswith("evals.elsuite.basic.")
        if basic and abs(found - accuracy) > 0.005:
            facts.gaps.append(f"It states an accuracy of {accuracy:.3g}, and its events give {found:.3g}.")
