"""HumanEval's `*_results.jsonl`, in which the lines of one task are its samples."""

from collections.abc import Iterator

from flipgate.reading.content import Content
from flipgate.reading.records import Batch, Cells, Facts

NAME = "humaneval"

_ROLES = {"task_id": "id", "result": "reason"}


def recognises(content: Content) -> bool:
    return content.rows_have("task_id", "completion", "result", "passed") and isinstance(
        content.first_row["passed"], bool
    )


def read(content: Content, facts: Facts) -> Iterator[Batch]:
    facts.namesakes = "repeats"
    for batch in content.batches():
        yield Batch([Cells(name, values, _ROLES.get(name, "")) for name, values, _ in batch.columns], batch.lines)
