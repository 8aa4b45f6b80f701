"""Finding and linting workflows, and running the examples with a flipgate that is installed elsewhere."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).resolve().parents[2]
RESULTS = ROOT / "examples" / "results"
ACTION = yaml.safe_load((ROOT / "action.yml").read_bytes())
RUN_ACTION = yaml.safe_load((ROOT / "run/action.yml").read_bytes())

EVAL = f"#!{sys.executable} -S\n" + Path(__file__).with_name("run_evals.py").read_text()
APP = {"run-evals": EVAL, "system.json": "{}"}
"""The files of a made-up project, whose eval `COMMAND` runs."""
COMMAND = f"{sys.executable} -S run-evals"


def system(folder="", **state):
    return {f"{folder}system.json": json.dumps(state)}


def tool(name):
    """`make test` does not put its environment on PATH, and some tools are installed there."""
    return (
        shutil.which(name, path=sysconfig.get_path("scripts"))
        or shutil.which(name)
        or pytest.skip(f"needs {name} on PATH")
    )


def run(*command, code=0, **options):
    done = subprocess.run(
        [str(part) for part in command], capture_output=True, text=True, stdin=subprocess.DEVNULL, **options
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done


def actionlint(workflow):
    run(tool("actionlint"), "-no-color", workflow)


def zizmor(workflow):
    config = Path(__file__).with_name("zizmor.yml")
    run(tool("zizmor"), "--offline", "--strict-collection", "--config", config, workflow)


def is_flipgate(step):
    return bool(re.fullmatch(r"\./|[^/]+/flipgate@.+", step.get("uses", "")))


def is_flipgate_run(step):
    return bool(re.fullmatch(r"\./run|[^/]+/flipgate/run@.+", step.get("uses", "")))


def check_names(workflow):
    """actionlint cannot see into an action that is not published, so its inputs and outputs are checked here."""
    for job in workflow["jobs"].values():
        for step in job.get("steps", []):
            if action := ACTION if is_flipgate(step) else RUN_ACTION if is_flipgate_run(step) else None:
                assert set(step.get("with", {})) <= set(action["inputs"])
                used = re.findall(rf"steps\.{step.get('id')}\.outputs\.([\w-]+)", json.dumps(job))
                assert set(used) <= set(action["outputs"])


def run_examples(flipgate, folder):
    """Use every command, and each file that the package must bring along. `flipgate` runs in `folder`."""
    shutil.copytree(RESULTS, folder, dirs_exist_ok=True)
    flipgate("floor", "baseline.jsonl", "baseline-rerun.jsonl")
    for verdict, code, worse, better in [("pass", 0, 9, 6), ("warn", 0, 39, 41), ("block", 1, 62, 18)]:
        outputs = ["--json", "report.json", "--markdown", "report.md", "--html", "report.html"]
        flipgate("compare", "baseline.jsonl", f"{verdict}.jsonl", "--slice-by", "topic", *outputs, code=code)
        report = json.loads((folder / "report.json").read_bytes())
        metric = report["metrics"][0]
        assert (report["verdict"], metric["worse"], metric["better"]) == (verdict, worse, better)
        assert metric["worse_ids"][0] in (folder / "report.html").read_text(encoding="utf-8")
    assert json.loads(flipgate("show", "baseline.jsonl", "--json", "-").stdout)["cases"] == 500
    assert json.loads(flipgate("plan", "--floor", "flipgate-floor.json", "--json", "-").stdout)
    flipgate("init", "baseline.jsonl")
    assert "topic" in (folder / "flipgate.yml").read_text(encoding="utf-8")
    assert "gate" in yaml.safe_load((folder / ".github/workflows/flipgate.yml").read_bytes())["jobs"]
