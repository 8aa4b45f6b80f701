"""From findings to the verdict: the config's levels, the override, and what is known of earlier runs."""

from collections.abc import Iterable, Sequence
from typing import get_args

from msgspec.structs import replace

from flipgate.context import Context
from flipgate.phrases import some
from flipgate.policy import Code, Level, Policy
from flipgate.report import Finding, Verdict

_LEVELS: Sequence[Level] = ("block", "warn", "note")
_CODES: Sequence[Code] = get_args(Code)


def at_levels(findings: Iterable[Finding], policy: Policy) -> list[Finding]:
    return [replace(finding, level=policy.levels.get(finding.code, finding.level)) for finding in findings]


def blocks(findings: Iterable[Finding]) -> bool:
    return any(finding.level == "block" for finding in findings)


def settle(findings: Sequence[Finding], policy: Policy, context: Context) -> tuple[Verdict, list[Finding]]:
    """The findings are at their configured levels already. They come back with the most serious first."""
    settled = list(findings)

    def add(code: Code, message: str) -> None:
        settled.extend(at_levels([Finding(code=code, level="warn", message=message)], policy))

    if context.policy_changes:
        effect = (
            "The base commit has none of its own, so this change sets the rules that it is judged by."
            if context.policy_is_new
            else "The base commit's settings stay in force until it is merged."
        )
        add("policy-changed", f"This change edits {some(context.policy_changes)}. {effect}")
    if context.blocked_earlier and not blocks(settled):
        add(
            "blocked-earlier",
            "An earlier run blocked this commit against the same baseline. A pass on a second try does not undo that "
            "evidence.",
        )
    if blocks(settled):
        if override := context.override:
            settled = [replace(each, level="warn", lifted=True) if each.level == "block" else each for each in settled]
            add(
                "overridden",
                f"{override.actor} added the label {override.label} at {override.at:%Y-%m-%d %H:%M} UTC, which lifts "
                f"the block on commit {override.sha[:7]}.",
            )
        elif context.override_refusal:
            add("override-refused", context.override_refusal)
    settled.sort(key=lambda each: (_LEVELS.index(each.level), not each.lifted, _CODES.index(each.code)))
    highest = settled[0].level if settled else "note"
    return "pass" if highest == "note" else highest, settled
