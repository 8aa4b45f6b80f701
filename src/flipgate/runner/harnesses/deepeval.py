"""DeepEval, whose `test run` is pytest underneath."""

from flipgate.runner.command import Command
from flipgate.runner.harnesses.harness import Call, Harness, Prepared
from flipgate.runner.harnesses.pytest import choose_tests


def prepare(command: Command, call: Call) -> Prepared:
    command = command.without("--use-cache", "-c", "--exit-on-first-failure", "-x", takes_value=False)
    # A metric that raises is then an unscored attempt, where otherwise its case would be missing.
    command = command.adding("--ignore-errors")
    if call.attempts:
        command = command.without("--repeat", "-r")
    chosen = choose_tests(command, call, "name")
    return Prepared(chosen.command, {**chosen.environment, "DEEPEVAL_RESULTS_FOLDER": str(call.output)})


HARNESS = Harness(
    name="deepeval",
    format="deepeval",
    programs=("deepeval",),
    prepare=prepare,
    usual_command=("deepeval", "test", "run", "."),
    example="deepeval test run test_app.py",
    exit_when_cases_fail=1,
)
