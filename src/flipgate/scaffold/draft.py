"""The steps of `flipgate init`: check, read the sample, settle the workflow, and write."""

import os
import re
from collections.abc import Sequence

from flipgate import api, phrases
from flipgate.errors import ConfigError
from flipgate.files import write_text
from flipgate.policy import Policy
from flipgate.scaffold import project
from flipgate.scaffold.documents import FILES, Workflow, documents
from flipgate.scaffold.harnesses import HARNESSES, PLAIN, Harness
from flipgate.scaffold.suggest import Sample, study


def refuse_to_replace() -> None:
    if present := [path for path in FILES if os.path.lexists(path)]:
        raise ConfigError(
            f"nothing was written, so as not to replace {phrases.some(present)}",
            fix="Move away what you want to keep, or pass --force.",
        )


def read_sample(source: str, policy: Policy, named: Sequence[str]) -> Sample:
    results = api.read(source, config=policy, metrics=named, progress=True)
    for field in policy.slice_fields:
        if all(value is None for value in results.fields.get(field, ())):
            fix = f"`flipgate show {source}` lists the fields to slice by."
            raise ConfigError(f"no case has a value for {field!r}", fix=fix, path=source)
    return study(results, policy, named)


def harness_of(sample: Sample | None) -> Harness:
    return HARNESSES.get(sample.format, PLAIN) if sample else PLAIN


def workflow_for(harness: Harness, command: str, branch: str | None, action: str | None) -> Workflow:
    branch, action = branch or project.default_branch(), action or project.installed_action()
    lines = command.strip().splitlines()
    if not all(line.replace("\t", " ").isprintable() for line in lines):
        raise ConfigError("the command has a control character", fix="Put it in a script, and name the script.")
    if not branch.isprintable() or re.search(r"[ ~^:?*[\\]", branch):
        raise ConfigError(f"{branch!r} is not the name of a branch", fix="Give one such as --branch main.")
    if not project.ACTION_PATTERN.fullmatch(action):
        raise ConfigError(f"{action!r} does not name an action", fix="Write it as --action OWNER/REPO@REF.")
    return Workflow(harness, "\n".join(lines), project.python_requirements(), branch, action)


def write(workflow: Workflow, policy: Policy, named: Sequence[str], sample: Sample | None) -> None:
    for path, text in documents(workflow, policy, named, sample).items():
        write_text(path, text)
