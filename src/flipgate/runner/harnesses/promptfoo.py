"""promptfoo."""

import os

from msgspec.structs import replace

from flipgate.runner.command import Command
from flipgate.runner.harnesses.harness import LONGEST_ARGUMENT, Call, Harness, Prepared

# These would pick again among the tests that we chose.
_FILTERS = ("--filter-pattern", "--filter-first-n", "-n", "--filter-range", "--filter-sample")


def prepare(command: Command, call: Call) -> Prepared:
    if command.words[-1].endswith("promptfoo"):
        command = replace(command, words=(*command.words, "eval"))
    command = command.without("--output", "-o").adding("--no-cache", "--output", str(call.output / "results.json"))
    if call.attempts:
        command = command.without("--repeat").adding("--repeat", str(call.attempts))
    if pattern := _pattern(call):
        command = command.without(*_FILTERS).adding("--filter-pattern", pattern)
    # As in an npm script, the project's own copy comes first.
    path = os.pathsep.join(["node_modules/.bin", call.environment.get("PATH", os.defpath)])
    return Prepared(command, {"PATH": path, "PROMPTFOO_CACHE_ENABLED": "false"})


def _pattern(call: Call) -> str | None:
    """A test with no description cannot be chosen."""
    descriptions = {case.get("description") for case in call.cases or ()}
    if not descriptions or None in descriptions:
        return None
    choices = "|".join(sorted(_escaped(str(description)) for description in descriptions))
    pattern = rf"^\s*(?:{choices})\s*$"
    return pattern if len(pattern) <= LONGEST_ARGUMENT else None


def _escaped(text: str) -> str:
    """For a JavaScript pattern, which counts in UTF-16. No sign is left that `npx`'s shell could act on."""
    return "".join(
        char if char.isascii() and char.isalnum() else "\\u" + char.encode("utf-16-be").hex("u", 2).replace("u", "\\u")
        for char in text
    )


HARNESS = Harness(
    name="promptfoo",
    format="promptfoo",
    programs=("promptfoo",),
    prepare=prepare,
    usual_command=("promptfoo", "eval"),
    example="npx promptfoo eval -c promptfooconfig.yaml",
    exit_when_cases_fail=100,
    repeats=True,
)
