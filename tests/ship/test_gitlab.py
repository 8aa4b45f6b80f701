"""The GitLab recipe: its shape, and its gate's commands against a folder served as GitLab's artifact download."""

import os
import shutil
import sysconfig
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import yaml

from tests.ship.helpers import RESULTS, ROOT, run, tool

RECIPE = ROOT / "examples/gitlab-ci.yml"
GATE = yaml.safe_load(RECIPE.read_bytes())["gate"]
[WARN] = GATE["allow_failure"]["exit_codes"]


@pytest.fixture
def gate(tmp_path):
    """Runs the job on a candidate. Only main has a baseline, of two runs."""
    artifact = tmp_path / "api/projects/7/jobs/artifacts/main/download"
    artifact.parent.mkdir(parents=True)
    with zipfile.ZipFile(artifact, "w") as archive:
        for path in RESULTS.glob("baseline*"):
            archive.write(path, f"flipgate-results/{path.name}")
    job = tmp_path / "job"
    (job / "flipgate-results").mkdir(parents=True)
    install, *commands = GATE["before_script"] + GATE["script"]
    assert install.startswith("pip install")
    tool("curl")

    def start(candidate, code, target="main"):
        if candidate:
            shutil.copy(RESULTS / candidate, job / "flipgate-results")
        env = {
            "PATH": f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}",
            "CI_API_V4_URL": f"http://127.0.0.1:{server.server_port}",
            "CI_MERGE_REQUEST_PROJECT_ID": "7",
            "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": target,
            "CI_JOB_TOKEN": "made-up",
        }
        run(tool("bash"), "-e", "-c", "\n".join(commands), cwd=job, env=env, code=code)
        return [(job / path).is_file() for path in GATE["artifacts"]["paths"]]

    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "api")) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield start
        server.shutdown()


def test_it_fits_gitlabs_schema():
    run(tool("check-jsonschema"), "--builtin-schema", "gitlab-ci", RECIPE)


@pytest.mark.parametrize(("candidate", "code"), [("pass.jsonl", 0), ("warn.jsonl", WARN), ("block.jsonl", 1)])
def test_the_exit_code_is_the_verdict_and_the_report_is_kept(gate, candidate, code):
    assert gate(candidate, code) == [True]


def test_missing_results_fail_the_job(gate):
    gate(None, code=2)


def test_a_missing_baseline_fails_the_job(gate):
    gate("pass.jsonl", code=22, target="other")
