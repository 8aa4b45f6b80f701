"""The commands of docs/harnesses.md, run with the real Inspect AI and pytest, offline, and their output gated."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.reading.helpers import write

pytestmark = [
    pytest.mark.harnesses,
    pytest.mark.skipif(not os.environ.get("FLIPGATE_TEST_HARNESSES"), reason="run by `make test-harnesses`"),
]

MANUAL = Path(__file__).resolve().parents[2] / "docs/harnesses.md"
OFFLINE = {
    "INSPECT_EVAL_MODEL": "mockllm/model",
    "INSPECT_DISPLAY": "none",
    "INSPECT_TELEMETRY": "",
    "OTEL_SDK_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
}

APP = """
ORDER = {order}

def answer(n):
    if n in {crashes}:
        raise RuntimeError("upstream returned 503")
    return "0" if n in {wrong} else str(n + 100)
"""

INSPECT = """
from app import ORDER, answer
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import match
from inspect_ai.solver import solver

@solver
def scripted():
    async def solve(state, generate):
        state.output = ModelOutput.from_content("mockllm", answer(state.metadata["n"]))
        return state
    return solve

@task
def sums():
    samples = [Sample(f"What is {n} + 100?", target=str(n + 100), id=f"sum-{n}", metadata={"n": n}) for n in ORDER]
    return Task(dataset=samples, solver=scripted(), scorer=match())
"""

PYTEST = """
import pytest
from app import ORDER, answer

@pytest.fixture
def output(n):
    return answer(n)

class TestSums:
    @pytest.mark.flaky(reruns=1)
    @pytest.mark.parametrize("n", ORDER, ids="sum-{} [é::x]".format)
    def test_answer(self, n, output):
        assert output == str(n + 100)

def test_parts(subtests):
    for part in range(5):
        with subtests.test(part=part):
            assert part < 5
"""

PROJECTS = {
    "Inspect AI": {"task.py": INSPECT},
    "pytest": {"evals/test_sums.py": PYTEST, "pytest.ini": "[pytest]\n"},
}


def checkout(folder, harness, order=range(1, 41), wrong=(), crashes=()):
    app = APP.format(order=list(order), wrong=list(wrong), crashes=list(crashes))
    for name, text in {**PROJECTS[harness], "app.py": app}.items():
        write(f"{folder}/{name}", text)
    run(folder, harness)
    return f"{folder}/flipgate-results"


def run(folder, heading, check=True):
    """Run the first command under this heading of the manual."""
    command = re.search(rf"^#+ {heading}\n.*?```sh\n(.*?)```", MANUAL.read_text(), re.DOTALL | re.MULTILINE)[1]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {"PATH": path, "HOME": str(Path.cwd()), "LANG": "C.UTF-8", **OFFLINE}
    done = subprocess.run(["bash", "-ec", command], cwd=folder, env=environment, capture_output=True, text=True)
    assert (done.returncode == 0) == check, done.stdout + done.stderr


def gate(cli, *args):
    result = cli("compare", *args, "--json", "-")
    return result.exit_code, json.loads(result.stdout)


def numbers(ids):
    return sorted(int(re.search(r"sum-(\d+)", id)[1]) for id in ids)


@pytest.mark.parametrize("harness", PROJECTS)
def test_a_regression_in_a_reordered_run_blocks(cli, harness):
    baseline = checkout("baseline", harness, wrong=[1, 2])
    candidate = checkout("candidate", harness, order=range(40, 0, -1), wrong=range(2, 15), crashes=[30])

    code, report = gate(cli, baseline, candidate)

    metric = report["metrics"][0]
    assert (code, [f["code"] for f in report["findings"] if f["level"] == "block"]) == (1, ["regression"])
    assert (numbers(metric["worse_ids"]), numbers(metric["better_ids"])) == (list(range(3, 15)), [1])
    assert metric["unscored"] == {"baseline": 0, "candidate": 1}


@pytest.mark.parametrize("harness", PROJECTS)
def test_a_recheck_runs_just_the_listed_cases_and_confirms_a_small_drop(cli, harness):
    arms = checkout("baseline", harness), checkout("candidate", harness, wrong=[1, 2, 3, 4])
    code, report = gate(cli, *arms, "--recheck-ids", "recheck.jsonl")
    assert (code, numbers(report["recheck"]["ids"])) == (0, [1, 2, 3, 4])

    for folder in ("baseline", "candidate"):
        write(f"{folder}/recheck.jsonl", Path("recheck.jsonl").read_bytes())
        run(folder, f"Recheck with {harness}")
    fresh = ["--recheck-baseline", "baseline/flipgate-recheck", "--recheck-candidate", "candidate/flipgate-recheck"]
    code, report = gate(cli, *arms, *fresh)

    shown = json.loads(cli("show", "candidate/flipgate-recheck", "--json", "-").stdout)
    assert (shown["cases"], shown["runs"]) == (4, 3)
    assert (code, report["metrics"][0]["recheck"]["outcome"]) == (1, "confirmed")


def test_tests_that_cannot_be_collected_fail_the_step_and_the_gate(cli):
    baseline = checkout("baseline", "pytest")
    write("candidate/test_sums.py", "import not_installed\n")
    run("candidate", "pytest", check=False)
    code, report = gate(cli, baseline, "candidate/flipgate-results")
    assert (code, report["findings"][0]["code"]) == (1, "incomplete")
