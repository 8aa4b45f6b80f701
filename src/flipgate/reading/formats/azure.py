"""Azure AI Evaluation's result, or its rows alone. Each evaluator adds columns named `outputs.EVALUATOR.FIELD`."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

from flipgate.reading.content import Content
from flipgate.reading.records import Batch, Cells, Facts
from flipgate.reading.scores import number
from flipgate.reading.values import mapping

NAME = "azure"

_RESULT = re.compile(r"outputs\.[^.]+\.[^.]+_result")
_SAFETY = (".violence_score", ".sexual_score", ".self_harm_score", ".hate_unfairness_score")


def recognises(content: Content) -> bool:
    return content.has("rows", "metrics", "studio_url") or any(map(_RESULT.fullmatch, content.first_row))


def read(content: Content, facts: Facts) -> Iterator[Batch]:
    for name, mean in mapping(mapping(content.document).get("metrics")).items():
        facts.state_mean(f"outputs.{name}".lower(), mean)
    for batch in content.batches(content.document["rows"] if content.has("rows") else None):
        columns = {cells.name: cells.values for cells in batch.columns}
        for name in filter(_RESULT.fullmatch, list(columns)):
            _settle_verdicts(columns, name.removesuffix("_result"), facts)
        yield Batch([Cells(name, values, _role(name, columns)) for name, values in columns.items()], batch.lines)


def _settle_verdicts(columns: dict[str, Sequence[Any]], stem: str, facts: Facts) -> None:
    """A judge that failed leaves no score, and a verdict of `fail` or `unknown` that means nothing."""
    sources = [name for name in (f"{stem}_score", stem) if name in columns]
    if not sources:
        return
    scores = list(map(number, columns[sources[0]]))
    for name in columns.keys() & {f"{stem}_result", f"{stem}_passed"}:
        columns[name] = [None if math.isnan(score) else own for own, score in zip(columns[name], scores, strict=True)]
    rows = zip(scores, columns.get(f"{stem}_threshold", ()), columns[f"{stem}_result"], strict=False)
    for score, threshold, result in rows:
        for name in sources if result in ("pass", "fail") else ():
            facts.infer_direction(name.lower(), score, threshold, result == "pass")


def _role(name: str, columns: dict[str, Sequence[Any]]) -> str:
    """A score or a verdict is written under up to three names, and is gated under one."""
    originals = {name.replace(".gpt_", "."), re.sub("_passed$", "_result", name)} - {name}
    # The score of a safety evaluator stands beside a severity in words, which is no copy of it.
    if name.endswith("_score") and f"{name[:-6]}_result" in columns and not name.endswith(_SAFETY):
        originals.add(name.removesuffix("_score"))
    return "number" if name.endswith("_properties") or not originals.isdisjoint(columns) else ""
