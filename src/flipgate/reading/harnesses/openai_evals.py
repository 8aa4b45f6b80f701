"""An OpenAI evals log: a spec, a final report, and several events for each sample, in any order."""

import math
from collections import Counter
from typing import Any

from msgspec import Struct

from flipgate.reading.harnesses.attempts import Attempt, Attempts, mapping, number
from flipgate.reading.json_text import Rows, shaped
from flipgate.reading.options import Reading
from flipgate.reading.part import NotResults, Part
from flipgate.reading.text import InputFile
from flipgate.reading.values import dig, digest

_VERDICT = "correct"
_WHAT = "an OpenAI evals log"
_HALF = 1 << 32


class _Spec(Struct):
    completion_fns: list[str] = []
    base_eval: str = ""
    run_config: Any = None


class _Event(Struct):
    type: str
    sample_id: str | None = None
    data: Any = None


def read_lines(file: InputFile, reading: Reading, rows: Rows) -> Part:
    log = _Log(file, reading)
    for line, record in rows:
        if "spec" in record:
            if log.rows:
                raise file.error("a second run starts here", "Keep each run in a file of its own.", line or None)
            log.spec = shaped(record["spec"], _Spec, file, _WHAT, line)
        elif "final_report" in record:
            log.report = mapping(record["final_report"])
        else:
            log.add(shaped(record, _Event, file, _WHAT, line), record, line)
    return log.finish()


class _Log:
    def __init__(self, file: InputFile, reading: Reading) -> None:
        self.attempts = Attempts(file, reading, "openai-evals", basis="last user message and expected answer")
        self.spec = _Spec()
        self.report: dict[str, Any] | None = None
        self.rows: dict[str, int | None] = {}
        self.repeated: Counter[tuple[int, str]] = Counter()
        self.matches: Counter[float] = Counter()
        self.scored = False

    def add(self, event: _Event, record: dict[str, Any], line: int) -> None:
        if not event.sample_id:
            return
        attempts, data = self.attempts, mapping(event.data)
        if event.sample_id not in self.rows:
            # The id ends in the sample's place in its file.
            attempt = Attempt(event.sample_id, positional=True, line=line)
            attempt.records = (record, {"model": self.spec.completion_fns, "task": self.spec.base_eval})
            attempt.group = (("task", self.spec.base_eval),) if self.spec.base_eval else ()
            self.rows[event.sample_id] = attempts.add(attempt)
        scores = {}
        if event.type == "match":
            scores = {_VERDICT: number(data.get("correct"))}
            self.matches[scores[_VERDICT] == 1] += 1
        elif event.type == "metrics":
            scores = {name: number(value) for name, value in data.items() if isinstance(value, int | float)}
        self.scored |= bool(scores)
        if (row := self.rows[event.sample_id]) is None:
            return
        for name, score in scores.items():
            self._add_score(row, name, score)
        if event.type == "error":
            attempts.error[row] = True
        # The question and the expected answer come in different events, so each has half of the content's bits.
        question, expected = divmod(attempts.content[row], _HALF)
        if event.type == "sampling" and not question:
            # Later samplings are those of a grader.
            given, sampled = _question(data.get("prompt")), data.get("sampled")
            attempts.set_text(row, given, sampled[0] if isinstance(sampled, list) and len(sampled) == 1 else sampled)
            question = digest(given) % _HALF
        elif event.type == "match" and not expected:
            expected = digest(data.get("expected")) % _HALF
        attempts.content[row] = question * _HALF + expected

    def _add_score(self, row: int, name: str, score: float) -> None:
        """A sample that is checked several times gets the mean."""
        if (before := self.attempts.score(row, name)) is not None:
            self.repeated[row, name] += 1
            score = before + (score - before) / (self.repeated[row, name] + 1)
        self.attempts.set_score(row, name, score)

    def finish(self) -> Part:
        attempts = self.attempts
        if not self.scored and not any(attempts.error) and self.report is not None:
            fix = "Run oaieval with --record_path FILE, on an eval that records a match or a score for each sample."
            problem = "this OpenAI evals log has a final report and no scores for single samples"
            raise NotResults(problem, fix=fix, path=attempts.file.name)
        self._check_totals()
        self.rows.clear()
        for row, content in enumerate(attempts.content):
            # Half of the content would read as an edit of the case.
            if content < _HALF or (self.matches and attempts.score(row, _VERDICT) is None):
                attempts.content[row] = 0
        for place, name in enumerate(self.spec.completion_fns):
            attempts.note_setup(**{"judge" if place else "model": name})
        return attempts.finish(_VERDICT if self.matches else None, ["score", "accuracy"])

    def _check_totals(self) -> None:
        attempts, config = self.attempts, self.spec.run_config
        if self.report is None:
            attempts.part.gaps.append("It has no final report, so the eval did not finish.")
            return
        for name, value in self.report.items():
            if isinstance(value, int | float) and not math.isnan(stated := number(value)):
                attempts.stated[name] = stated
        if dig(config, "max_samples") is None:
            places = (id.rpartition(".")[2] for id in self.rows)
            last = max((int(place) for place in places if place.isdecimal() and len(place) < 12), default=-1)
            attempts.expect(last + 1, len(self.rows), "samples by their numbers")
        if self.matches and (accuracy := attempts.stated.get("accuracy")) is not None:
            attempts.stated[_VERDICT] = accuracy
            # The final report may be written before the events are. Other evals have an accuracy of their own.
            found = self.matches[True] / self.matches.total()
            basic = str(dig(config, "eval_spec.cls") or "evals.elsuite.basic.").startswith("evals.elsuite.basic.")
            if basic and abs(found - accuracy) > 0.005:
                attempts.part.gaps.append(f"It states an accuracy of {accuracy:.3g}, and its events give {found:.3g}.")


def _question(prompt: object) -> object:
    """The last thing that the user says. The instructions and examples before it are the prompt under test."""
    if isinstance(prompt, list):
        messages = [mapping(message) for message in prompt]
        return next((m.get("content") for m in reversed(messages) if m.get("role") == "user"), prompt)
    if isinstance(prompt, str):
        return prompt.rpartition("User: ")[2].rstrip().removesuffix("Assistant:")
    return prompt
