"""SWE-bench's run report, in which an instance's outcome is the list that it is in."""

from collections.abc import Iterator

from msgspec import Struct

from flipgate.reading.content import Content
from flipgate.reading.records import Facts, Record

NAME = "swe-bench"


class _Report(Struct):
    resolved_ids: list[str]
    submitted_ids: list[str] = []
    unresolved_ids: list[str] = []
    empty_patch_ids: list[str] = []
    error_ids: list[str] = []
    infra_failure_ids: list[str] = []
    failure_reasons: dict[str, str] = {}
    submitted_instances: int | None = None
    resolved_instances: int | None = None


def recognises(content: Content) -> bool:
    return content.has("resolved_ids", "submitted_ids") or content.has("resolved_instances", "total_instances")


def read(content: Content, facts: Facts) -> Iterator[Record]:
    if not content.has("resolved_ids"):
        fix = "Name the report that `python -m swebench.harness.run_evaluation` writes, which has resolved_ids."
        raise content.not_results("this SWE-bench report has totals and no instance ids", fix)
    report = content.shaped(content.document, _Report, "a SWE-bench run report")
    facts.selector, facts.verdict = "instance_id", "resolved"
    # An error is mostly a patch that does not apply, which is the model's own failure, as an empty patch is.
    failures = {"unresolved": report.unresolved_ids, "empty_patch": report.empty_patch_ids, "error": report.error_ids}
    outcomes = {id: name for name, ids in {**failures, "": report.resolved_ids}.items() for id in ids}
    broken = set(report.infra_failure_ids)
    instances = sorted({*report.submitted_ids, *outcomes, *broken})
    for id in instances:
        is_scored = id in outcomes and id not in broken
        yield Record(
            id=id,
            selector=id,
            failures=f"{outcomes[id]}: listed in {outcomes[id]}_ids" if is_scored and outcomes[id] else None,
            error=id in broken and report.failure_reasons.get(id, True),
            scores={"resolved": not outcomes[id]} if is_scored else {},
            metadata={"repo": id.rpartition("-")[0].replace("__", "/")},
            raw=[{"instance_id": id}],
        )
    facts.expect(report.submitted_instances, len(instances), "submitted instances")
    facts.expect(report.resolved_instances, len(report.resolved_ids), "resolved instances")
    if 0 <= (report.resolved_instances or 0) <= len(instances) == report.submitted_instances and instances:
        facts.state_mean("resolved", (report.resolved_instances or 0) / len(instances))
