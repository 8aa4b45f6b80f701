"""What `flipgate init` says when it has written its files."""

import textwrap

from flipgate import phrases
from flipgate.policy import CONFIG_FILE, FLOOR_FILE, Policy
from flipgate.render.text import printable
from flipgate.scaffold.documents import FILES, WORKFLOW_FILE, Workflow
from flipgate.scaffold.project import UNKNOWN_OWNER, way_to_root
from flipgate.scaffold.suggest import Sample


def advice(workflow: Workflow, policy: Policy, sample: Sample | None) -> str:
    found = _found(workflow, policy, sample) if sample else []
    steps = [
        line
        for number, step in enumerate(_steps(workflow), 1)
        for line in textwrap.wrap(
            step, 100, initial_indent=f"  {number}. ", subsequent_indent="     ", break_on_hyphens=False
        )
    ]
    blocks = [found, [f"Wrote {path}" for path in FILES], ["Next:", *steps]]
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks if block)


def _found(workflow: Workflow, policy: Policy, sample: Sample) -> list[str]:
    lines = [
        f"Recognised {workflow.harness.name}: {phrases.count(sample.cases, 'case')}.",
        f"  Gated: {phrases.some([metric.name for metric in sample.gated])}",
    ]
    if sample.others:
        lines.append(f"  Could also be gated: {phrases.some([metric.name for metric in sample.others])}")
    if policy.slice_fields:
        lines.append(f"  Sliced by: {phrases.some(policy.slice_fields)}")
    elif sample.slices:
        names = phrases.some([field.name for field in sample.slices])
        lines.append(f"  Suggested slices: {names} (see slice_by in {CONFIG_FILE})")
    return lines + [f"  Note: {remark}" for remark in sample.remarks]


def _steps(workflow: Workflow) -> list[str]:
    command = "check the eval's command" if workflow.command else "put in the command that runs your eval"
    steps = [f"In {WORKFLOW_FILE}, {command}, and add its set-up and API keys. {workflow.harness.hint}"]
    if workflow.action.startswith(f"{UNKNOWN_OWNER}/"):
        steps.append(f"There too, replace {UNKNOWN_OWNER} with the GitHub account that hosts flipgate.")
    if root := way_to_root():
        steps.append(f"Move these files to the repository's root, {root}, where GitHub looks for them.")
    return [
        *steps,
        "Commit these files and open a pull request. With no baseline yet, it only warns. Once it is merged,"
        f" {workflow.branch} uploads one: then make `gate` a required check.",
        "To measure the noise, run the unchanged eval five times, give the results to `flipgate floor`,"
        f" and commit {FLOOR_FILE}.",
    ]
