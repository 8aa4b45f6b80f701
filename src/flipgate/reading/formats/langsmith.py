"""LangSmith's `to_pandas()`, saved as rows. Repetitions are rows with the same example."""

from collections.abc import Iterator

from flipgate.reading.content import Content
from flipgate.reading.records import Batch, Cells, Facts
from flipgate.reading.values import squash

NAME = "langsmith"


def recognises(content: Content) -> bool:
    row = {squash(name): value for name, value in content.first_row.items()}
    has_inputs = any(name.startswith(("inputs.", "input.")) for name in row)
    return has_inputs and row.keys() >= {"executiontime", "id"} and not isinstance(row["id"], dict | list)


def read(content: Content, facts: Facts) -> Iterator[Batch]:
    facts.namesakes = "repeats"
    # `id` is the run's, and `outputs` are all the target's own, whatever they are called.
    roles = {"exampleid": "id", "id": "text"}
    for columns, lines in content.batches():
        for name, values, _ in columns:
            if squash(name).startswith("outputs."):
                # A target that raised leaves an empty `outputs.output`, whatever its answers are called.
                roles.setdefault(squash(name), "answer" if "answer" not in roles.values() and any(values) else "number")
        yield Batch([Cells(name, values, roles.get(squash(name), "")) for name, values, _ in columns], lines)
