"""SWE-bench's run report, in which an instance's outcome is the list that it is in."""

from typing import Any

from msgspec import Struct

from flipgate.reading.harnesses.attempts import Attempt, Attempts
from flipgate.reading.json_text import shaped
from flipgate.reading.options import Reading
from flipgate.reading.part import NotResults, Part
from flipgate.reading.text import InputFile

_VERDICT = "resolved"


class _Report(Struct):
    resolved_ids: list[str]
    submitted_ids: list[str] = []
    unresolved_ids: list[str] = []
    empty_patch_ids: list[str] = []
    error_ids: list[str] = []
    submitted_instances: int | None = None
    resolved_instances: int | None = None


def read_document(file: InputFile, reading: Reading, document: dict[str, Any]) -> Part:
    if "resolved_ids" not in document:
        fix = "Name the report that `python -m swebench.harness.run_evaluation` writes, which has resolved_ids."
        raise NotResults("this SWE-bench report has totals and no instance ids", fix=fix, path=file.name)
    report = shaped(document, _Report, file, "a SWE-bench run report")
    # An empty patch is the model's own failure. Instances that were never submitted are no part of the run.
    outcomes = dict.fromkeys([*report.unresolved_ids, *report.empty_patch_ids], 0.0)
    outcomes |= dict.fromkeys(report.resolved_ids, 1.0)
    errors = set(report.error_ids) - outcomes.keys()
    instances = sorted({*report.submitted_ids, *outcomes, *errors})
    attempts = Attempts(file, reading, "swe-bench", selector="instance_id")
    for id in instances:
        scores = {_VERDICT: outcomes[id]} if id in outcomes else {}
        repo = id.rpartition("-")[0].replace("__", "/")
        attempts.add(
            Attempt(id, scores, error=id in errors, selector=id, metadata={"repo": repo}, records=[{"instance_id": id}])
        )
    attempts.expect(report.submitted_instances, len(instances), "submitted instances")
    attempts.expect(report.resolved_instances, len(report.resolved_ids), "resolved instances")
    if 0 <= (report.resolved_instances or 0) <= len(instances) == report.submitted_instances and instances:
        attempts.stated[_VERDICT] = (report.resolved_instances or 0) / len(instances)
    return attempts.finish(_VERDICT)
