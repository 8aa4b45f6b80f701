"""LangSmith's `to_pandas()`, saved as rows. Repetitions are rows with the same example."""

from collections.abc import Iterator

from flipgate.reading.content import Content
from flipgate.reading.records import Batch, Cells, Facts

NAME = "langsmith"


def recognises(content: Content) -> bool:
    has_inputs = any(name.startswith(("inputs.", "input.")) for name in content.first_row)
    is_columns = isinstance(content.first_row.get("id"), dict | list)
    return has_inputs and content.rows_have("execution_time", "id") and not is_columns


def read(content: Content, facts: Facts) -> Iterator[Batch]:
    facts.namesakes = "repeats"
    # `id` is the run's, and `outputs` are all the target's own, whatever they are called.
    roles = {"example_id": "id", "id": "text"}
    for batch in content.batches():
        for name, values, _ in (cells for cells in batch.columns if cells.name.startswith("outputs.")):
            # A target that raised leaves an empty `outputs.output`, whatever its answers are called.
            is_answer = "answer" not in roles.values() and any(values)
            roles.setdefault(name, "answer" if is_answer else "number")
        yield Batch([Cells(name, values, roles.get(name, "")) for name, values, _ in batch.columns], batch.lines)
