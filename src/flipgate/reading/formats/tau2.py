"""tau2-bench's results: a simulation for each task and trial."""

from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import Meta, Struct

from flipgate.reading.content import Content
from flipgate.reading.records import Facts, Record, named_lines
from flipgate.reading.values import dig, digest, label, mapping

NAME = "tau2"

_WHAT = "tau2-bench's results"


class _Info(Struct):
    num_trials: Annotated[int, Meta(ge=0, lt=1 << 40)] = 1


class _Results(Struct):
    info: _Info
    tasks: list[dict[str, Any]]
    simulations: list[Any] = []
    simulation_index: list[Any] | None = None
    """Where each simulation has a file of its own."""


class _Simulation(Struct):
    task_id: str | int
    trial: int | None = None
    termination_reason: str | None = None
    reward: Any = None
    reward_info: Any = None
    messages: list[Any] | None = None


def recognises(content: Content) -> bool:
    is_whole = content.has("info", "tasks", "simulations") or content.has("info", "tasks", "simulation_index")
    return is_whole or content.has("task_id", "termination_reason", "reward_info")


def read(content: Content, facts: Facts) -> Iterator[Record]:
    if not content.has("tasks"):
        raise content.not_results("this is one simulation of tau2-bench", "Name its run's results.json.")
    results, info = content.shaped(content.document, _Results, _WHAT), content.document["info"]
    facts.selector, facts.basis, facts.verdict, facts.namesakes = "task_id", "scenario", "reward", "repeats"
    scenarios = {label(task.get("id")): dig(task, "user_scenario.instructions") for task in results.tasks}
    criteria = {label(task.get("id")): task.get("evaluation_criteria") for task in results.tasks}
    simulations = results.simulations or results.simulation_index or []
    for raw in simulations:
        simulation = content.shaped(raw, _Simulation, _WHAT)
        id, ending = str(simulation.task_id), simulation.termination_reason
        # tau2-bench leaves these out of its own mean, and counts every other ending.
        broken = ending == "infrastructure_error"
        parts = {} if broken else mapping(dig(simulation.reward_info, "reward_breakdown"))
        said = [label(dig(m, "content")) for m in simulation.messages or () if dig(m, "role") == "assistant"]
        yield Record(
            id=id,
            run=simulation.trial,
            group=(("task", label(dig(info, "environment_info.domain_name")) or ""),),
            content=digest(scenarios.get(id)),
            selector=id,
            input=scenarios.get(id),
            expected=criteria.get(id),
            answer="\n\n".join(filter(None, said)) or None,
            reason=_justifications(simulation.reward_info),
            failures=named_lines({name: "failed" for name, reward in parts.items() if reward == 0}),
            error=broken and ending,
            scores={} if broken else {"reward": dig(simulation.reward_info, "reward", simulation.reward), **parts},
            costs={name: raw[name] for name in ("duration", "agent_cost", "user_cost") if name in raw},
            metadata={"termination_reason": ending},
            raw=[raw],
        )
    facts.expect(len(results.tasks) * results.info.num_trials, len(simulations), "simulations")
    facts.note(model=dig(info, "agent_info.llm"), commit=dig(info, "git_commit"), user_model=dig(info, "user_info.llm"))
    facts.note(prompt=dig(info, "environment_info.policy"))
    facts.note_own(dig(info, "agent_info.llm_args"))


def _justifications(reward: object) -> str | None:
    lists = (dig(reward, name) for name in ("nl_assertions", "communicate_checks"))
    checks = [check for own in lists if isinstance(own, list) for check in own]
    return "\n".join(filter(None, (label(dig(check, "justification")) for check in checks))) or None
