import re
from pathlib import Path

import msgspec

from flipgate.render.terminal import render_terminal
from flipgate.report import Change, Report
from tests.render.helpers import a_finding, a_report

DOC = (Path(__file__).parents[2] / "docs" / "report.md").read_text(encoding="utf-8")


def documented_fields():
    sections = re.findall(r"^### (\w+)\n(.*?)(?=^#|\Z)", DOC, re.MULTILINE | re.DOTALL)
    first_cells = {name: " ".join(re.findall(r"^\|([^|]*)", body, re.MULTILINE)) for name, body in sections}
    return {name: set(re.findall(r"`(\w+)`", cells)) for name, cells in first_cells.items()}


def test_the_reference_has_exactly_the_fields_of_the_json_report():
    types = {name: set(each["properties"]) for name, each in msgspec.json.schema(Report)["$defs"].items()}
    del types["Answers"]
    types["Report"].remove("answers")
    types["Change"] = set(Change.__struct_fields__)
    for name in ("Metric", "Slice"):
        types[name] -= types["Change"]
    assert documented_fields() == types


def test_the_example_is_what_the_terminal_prints():
    example = re.search(r"```text\n(.*?)```", DOC, re.DOTALL)[1]
    assert render_terminal(a_report(a_finding(), override_label="flipgate-override")).startswith(example)
