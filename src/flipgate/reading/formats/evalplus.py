"""EvalPlus's `eval_results.json`: each task's samples, against the base tests and the extra ones."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from msgspec import Struct

from flipgate.reading.content import Content
from flipgate.reading.records import Facts, Record, named_lines
from flipgate.reading.scores import number

NAME = "evalplus"


class _Sample(Struct):
    base_status: str
    plus_status: str | None = None
    solution: Any = None


class _OldTask(Struct):
    """A status and its details for each sample."""

    base: list[tuple[str, Any]]
    plus: list[tuple[str, Any]] = []

    def samples(self) -> list[_Sample]:
        pairs = zip_longest(self.base, self.plus[: len(self.base)])
        return [_Sample(base[0], plus and plus[0]) for base, plus in pairs]


def recognises(content: Content) -> bool:
    return content.has("date", "hash", "eval")


def read(content: Content, facts: Facts) -> Iterator[Record]:
    tasks = content.shaped(content.document["eval"], dict[str, list[_Sample] | _OldTask], "EvalPlus's results")
    facts.selector, facts.verdict, facts.directions = "task_id", "base_status", {"base_status": "higher"}
    for id, task in tasks.items():
        for run, sample in enumerate(task if isinstance(task, list) else task.samples(), 1):
            scores = {"base_status": _passes(sample.base_status)}
            if sample.plus_status is not None:
                # EvalPlus's own figure for the extra tests needs the base tests to pass too.
                scores["plus_status"] = scores["base_status"] and _passes(sample.plus_status)
                facts.verdict = "plus_status"
            statuses = {"base": sample.base_status, "plus": sample.plus_status}
            failures = named_lines({tests: status for tests, status in statuses.items() if not _passes(status)})
            yield Record(id=id, run=run, selector=id, answer=sample.solution, failures=failures, scores=scores)


def _passes(status: str | None) -> bool:
    """A time-out is a failure."""
    return number(status) == 1
