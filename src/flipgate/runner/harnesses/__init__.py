"""The eval harnesses that `flipgate run` drives with no glue: a file each."""

from msgspec.structs import replace

from flipgate.runner.command import Command, Given, as_is, parse
from flipgate.runner.harnesses import deepeval, inspect_ai, lm_eval, promptfoo, pytest
from flipgate.runner.harnesses.harness import Harness

HARNESSES = {
    harness.name: harness
    for harness in (promptfoo.HARNESS, inspect_ai.HARNESS, pytest.HARNESS, deepeval.HARNESS, lm_eval.HARNESS)
}


def recognise(given: Given) -> Harness | None:
    """The harness that a command starts, if it plainly starts one."""
    return _started_by(parse(given, prefer=_started_by))


def command_for(given: Given, harness: Harness | None) -> Command:
    """The command, ready for the harness's options. One that does not name the harness has to pass them on."""
    if harness is None:
        return as_is(given)
    command = parse(given, prefer=lambda program: program.start_of(harness.programs) is not None)
    if command.words[:1] == ("npm",) and not command.has("--"):
        # npm keeps for itself the options that come before this.
        return replace(command, words=(*command.words, "--"), start=len(command.words))
    start = command.start_of(harness.programs)
    return replace(command, start=len(command.words) if start is None else start)


def _started_by(command: Command) -> Harness | None:
    return next((harness for harness in HARNESSES.values() if command.start_of(harness.programs) is not None), None)
