"""action.yml, the code and docs/action.md say the same."""

import re
from pathlib import Path

import yaml

from flipgate.github.inputs import DEFAULTS, Inputs
from flipgate.github.publish import BLANK_OUTPUTS

ROOT = Path(__file__).resolve().parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text(encoding="utf-8"))
DECLARED = {name: spec["default"] for name, spec in ACTION["inputs"].items() if "default" in spec}


def table(heading):
    """The second cell of each row, by the name in the first."""
    section = (ROOT / "docs/action.md").read_text(encoding="utf-8").split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return {name: cell.strip() for name, cell in re.findall(r"^\| `([a-z-]+)` \|([^|]*)\|", section, re.MULTILINE)}


def test_the_defaults_are_those_of_action_yml():
    assert DEFAULTS | {"github-token": "${{ github.token }}"} == DECLARED


def test_the_code_reads_exactly_the_declared_inputs():
    asked = set()

    class Spy(dict):
        def get(self, key, default=None):
            asked.add(key)
            return default

    for name, member in vars(Inputs).items():
        if isinstance(member, property):
            getattr(Inputs(Spy()), name)
    assert asked == {f"INPUT_{name.upper()}" for name in ACTION["inputs"]}


def test_the_manual_lists_every_input_with_its_default():
    assert table("Inputs") == {name: f"`{DECLARED[name]}`" if name in DECLARED else "" for name in ACTION["inputs"]}


def test_the_outputs_are_declared_set_and_listed():
    assert ACTION["outputs"].keys() == BLANK_OUTPUTS.keys() == table("Outputs").keys()
