"""A pytest plugin that keeps only the tests listed in tests.json, beside this file."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any


def pytest_collection_modifyitems(config: Any, items: list[Any]) -> None:
    wanted = {_dotted(name) for name in json.loads(Path(__file__).with_name("tests.json").read_bytes())}
    if not wanted <= {name for item in items for name in _names(item)}:
        # A case has a name of its own, so there is no telling which test makes it.
        return
    config.hook.pytest_deselected(items=[item for item in items if wanted.isdisjoint(_names(item))])
    items[:] = [item for item in items if not wanted.isdisjoint(_names(item))]


def _names(item: Any) -> set[str]:
    """JUnit XML knows a test by its node id, and DeepEval by the last part of that."""
    return {_dotted(item.nodeid), _dotted(item.nodeid.split("::")[-1])}


def _dotted(node_id: str) -> str:
    """JUnit XML writes a dot between folders, modules and classes alike."""
    path, bracket, parameters = node_id.partition("[")
    return path.replace(".py::", ".").replace("::", ".").replace("/", ".") + bracket + parameters
