"""The text of the files that `flipgate init` writes."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass

import jinja2
import yaml

from flipgate import phrases
from flipgate.policy import CONFIG_FILE, FLOOR_FILE, Policy
from flipgate.render.text import printable
from flipgate.scaffold.harnesses import RESULTS_FOLDER, Harness
from flipgate.scaffold.suggest import Sample
from flipgate.schemas import dump_schema

WORKFLOW_FILE = ".github/workflows/flipgate.yml"
SCHEMA_FILE = ".github/flipgate.schema.json"
FILES = (WORKFLOW_FILE, SCHEMA_FILE, CONFIG_FILE)


@dataclass(frozen=True)
class Workflow:
    harness: Harness
    command: str
    """Empty for a step that fails until it is replaced."""
    requirements: str
    branch: str
    action: str


def documents(workflow: Workflow, policy: Policy, named: Sequence[str], sample: Sample | None) -> dict[str, str]:
    """By path. `named` are the metrics that the user chose to gate."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("flipgate.scaffold"),
        # GitHub's own expressions have double braces.
        variable_start_string="<<",
        variable_end_string=">>",
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters.update(yaml=_scalar, literally=_not_a_pattern, printable=printable, number=phrases.number)
    templates.globals.update(some=phrases.some, folder=RESULTS_FOLDER, schema=SCHEMA_FILE, floor_file=FLOOR_FILE)
    return {
        WORKFLOW_FILE: templates.get_template("workflow.yml.j2").render(vars(workflow)),
        SCHEMA_FILE: dump_schema("config"),
        CONFIG_FILE: templates.get_template("config.yml.j2").render(policy=policy, named=named, sample=sample),
    }


def _scalar(text: str) -> str:
    """One line of YAML that reads back as this text, as a key, a value or an item in brackets."""
    if re.fullmatch(r"[A-Za-z_][\w./-]*", text, re.ASCII) and yaml.safe_load(text) == text:
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=text.isprintable(), width=sys.maxsize).strip()


def _not_a_pattern(branch: str) -> str:
    return re.sub(r"[!+]", r"\\\g<0>", branch)
