"""The manual's reference has exactly the fields of the JSON report."""

import re
from pathlib import Path

import msgspec
import pytest

from flipgate.report import Change, Metric, Report

DOC = (Path(__file__).parents[2] / "docs" / "report.md").read_text(encoding="utf-8")
TYPES = msgspec.json.schema(Report)["$defs"]
SHARED = set(Change.__struct_fields__)


def quoted(text):
    return set(re.findall(r"`(\w+)`", text))


def inner_fields(schema):
    """The fields of the objects in a field, at any depth, but for those that have a table of their own."""
    fields = set()
    for name in set(re.findall(r"#/\$defs/(\w+)", str(schema))) - {"Metric"}:
        for field, inner in TYPES[name]["properties"].items():
            if not (name == "Slice" and field in SHARED):
                fields |= {field} | inner_fields(inner)
    return fields


@pytest.mark.parametrize(
    ("heading", "owner", "fields"),
    [
        ("The JSON report", "Report", set(Report.__struct_fields__) - {"answers"}),
        ("Each metric and slice", "Metric", SHARED),
        ("Each metric", "Metric", set(Metric.__struct_fields__) - SHARED),
    ],
)
def test_the_reference_has_every_field_and_no_other(heading, owner, fields):
    section = re.search(rf"# {heading}\n(.*?)(?=^#|\Z)", DOC, re.MULTILINE | re.DOTALL)[1]
    rows = re.findall(r"^\|(.*?)\|(.*)\|$", section, re.MULTILINE)
    meanings = {field: meaning for names, meaning in rows for field in quoted(names)}
    assert set(meanings) == fields
    for field, meaning in meanings.items():
        assert inner_fields(TYPES[owner]["properties"][field]) <= quoted(meaning)
