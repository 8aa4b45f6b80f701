"""terminal-bench's `results.json`, in which the trials of one task are its repeats."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from flipgate.reading.content import Content
from flipgate.reading.records import Facts, Record, named_lines
from flipgate.reading.values import digest

NAME = "terminal-bench"

_WHAT = "terminal-bench's results"
_NEVER_RAN = ("unknown_agent_error", "agent_installation_failed")
"""Any other trial without a verdict left its tests unable to finish, and fails, as in terminal-bench's accuracy."""


class _Trial(Struct):
    task_id: str
    instruction: Any = None
    is_resolved: bool | None = None
    failure_mode: str | None = None
    parser_results: dict[str, Any] | None = None


def recognises(content: Content) -> bool:
    return content.has("results", "n_resolved", "n_unresolved") or content.has("trial_name", "task_id", "is_resolved")


def read(content: Content, facts: Facts) -> Iterator[Record]:
    if not content.has("results"):
        raise content.not_results("this is one trial of terminal-bench", "Name its run's results.json, which has all.")
    facts.selector, facts.basis, facts.verdict, facts.namesakes = "task_id", "instruction", "is_resolved", "repeats"
    facts.state_mean("is_resolved", content.document.get("accuracy"))
    trials = content.shaped(content.document["results"], list[Any], _WHAT)
    for raw in trials:
        trial = content.shaped(raw, _Trial, _WHAT)
        never_ran = trial.is_resolved is None and trial.failure_mode in _NEVER_RAN
        yield Record(
            id=trial.task_id,
            content=0 if never_ran else digest(trial.instruction),
            selector=trial.task_id,
            input=trial.instruction,
            failures=named_lines({test: own for test, own in (trial.parser_results or {}).items() if own != "passed"}),
            error=never_ran and trial.failure_mode,
            scores={} if never_ran else {"is_resolved": bool(trial.is_resolved)},
            costs={name: raw[name] for name in ("total_input_tokens", "total_output_tokens") if name in raw},
            metadata={"failure_mode": trial.failure_mode},
            raw=[raw],
        )
    stated = content.shaped([content.document["n_resolved"], content.document["n_unresolved"]], list[int], _WHAT)
    facts.expect(sum(stated), len(trials), "trials")
