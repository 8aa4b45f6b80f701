"""How each harness is usually run in CI: results into one folder, and exit 0 when cases merely fail."""

from dataclasses import dataclass
from typing import Literal

RESULTS_FOLDER = "flipgate-results"


@dataclass(frozen=True)
class Harness:
    name: str
    command: str = ""
    """Empty where only the user can know it."""
    hint: str = ""
    """What the user's own command has to do."""
    runtime: Literal["python", "node"] | None = None
    package: str = ""
    """The Python package that has the command."""


# pytest exits 1 when tests fail, and with a higher code when it could not run them.
_UNLESS_CRASHED = "|| test $? -eq 1"

PLAIN = Harness("plain results", hint=f"Write a row for each case, with its id and score, into {RESULTS_FOLDER}/.")
HARNESSES = {
    "promptfoo": Harness(
        "promptfoo",
        f"PROMPTFOO_FAILED_TEST_EXIT_CODE=0 npx --yes promptfoo eval --no-cache --output {RESULTS_FOLDER}/results.json",
        runtime="node",
    ),
    "inspect": Harness(
        "Inspect AI",
        f"inspect eval --no-fail-on-error --log-dir {RESULTS_FOLDER}",
        hint="Name the task and the model, or set INSPECT_EVAL_MODEL.",
        runtime="python",
        package="inspect-ai",
    ),
    "deepeval": Harness(
        "DeepEval",
        f"DEEPEVAL_RESULTS_FOLDER={RESULTS_FOLDER} deepeval test run . --ignore-errors {_UNLESS_CRASHED}",
        runtime="python",
        package="deepeval",
    ),
    "junit": Harness(
        "JUnit XML",
        f"python -m pytest --junitxml={RESULTS_FOLDER}/results.xml {_UNLESS_CRASHED}",
        runtime="python",
        package="pytest",
    ),
    "lm-eval": Harness(
        "lm-evaluation-harness",
        hint=f"Run lm_eval with your model and tasks, and: --log_samples --output_path {RESULTS_FOLDER}",
        runtime="python",
        package="lm-eval",
    ),
    "pydantic-evals": Harness(
        "pydantic-evals",
        hint=f"Save EvaluationReportAdapter.dump_json(report) as {RESULTS_FOLDER}/results.json.",
        runtime="python",
        package="pydantic-evals",
    ),
    "swe-bench": Harness("SWE-bench", hint=f"Run the evaluation, and move its run report into {RESULTS_FOLDER}/."),
    "openai-evals": Harness(
        "OpenAI evals",
        hint=f"Run oaieval with your model and eval, and: --record_path {RESULTS_FOLDER}/results.jsonl",
        runtime="python",
        package="evals",
    ),
}
"""By the format that a reader reports."""
