"""pytest."""

import json
import os
import shlex

from msgspec.structs import replace

from flipgate.runner import injected
from flipgate.runner.command import Command
from flipgate.runner.harnesses.harness import Call, Harness, Prepared

_PLUGIN = "flipgate_choose_tests"


def prepare(command: Command, call: Call) -> Prepared:
    command = command.without("--junitxml", "--junit-xml").adding(f"--junitxml={call.output / 'results.xml'}")
    # This undoes a -x.
    command = command.adding("--maxfail=0")
    if not command.has("no:cacheprovider"):
        # With an empty cache, --last-failed leaves nothing out.
        command = command.adding("-o", f"cache_dir={call.scratch / 'cache'}")
    if call.attempts:
        command = command.without("--count")
    return choose_tests(command, call, "nodeid")


def choose_tests(command: Command, call: Call, key: str) -> Prepared:
    """A plugin deselects the rest. Node ids as arguments would not, beside the paths that the command already has."""
    # The plugin is found through PYTHONPATH, which a shell line may replace.
    if call.cases is None or "PYTHONPATH=" in command.before:
        return Prepared(command)
    folder = injected.copy_into(call.scratch, f"{_PLUGIN}.py").parent
    (folder / "tests.json").write_text(json.dumps([case[key] for case in call.cases]))
    ours = os.pathsep + (shlex.quote(str(folder)) if command.shell else str(folder))
    words = tuple(word + ours if word.startswith("PYTHONPATH=") else word for word in command.words)
    environment = {
        "PYTHONPATH": os.pathsep.join(filter(None, [call.environment.get("PYTHONPATH"), str(folder)])),
        "PYTEST_PLUGINS": ",".join(filter(None, [call.environment.get("PYTEST_PLUGINS"), _PLUGIN])),
    }
    return Prepared(replace(command, words=words), environment)


HARNESS = Harness(
    name="pytest",
    format="junit",
    programs=("pytest", "py.test"),
    prepare=prepare,
    usual_command=("pytest",),
    example="python -m pytest evals",
    exit_when_cases_fail=1,
)
