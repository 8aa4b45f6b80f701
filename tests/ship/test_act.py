"""The eval job of `flipgate init`'s workflow under act, a real runner of workflows, against the stand-in for GitHub.

act has no Docker here, so the gate's job is run by tests/ship/actions.py, on what act's job uploaded.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import yaml

from flipgate.version import __version__
from tests.hosts.github.composite import GitHubWithGit
from tests.hosts.github.fake import REPO, TOKEN
from tests.hosts.github.server import Server
from tests.hosts.github.steps import environment
from tests.ship.actions import Actions, Outcome, put
from tests.ship.helpers import APP, COMMAND, ROOT, RUN_ACTION, system, tool

WORKFLOW = ".github/workflows/flipgate.yml"
# It leaves the environment under test where the action would install its own, which needs a package index.
SETUP_PYTHON = f"""
mkdir -p "$RUNNER_TEMP/flipgate-venv/bin" && cd "$RUNNER_TEMP/flipgate-venv"
printf '#!/bin/bash\\nexec {sys.executable} "$@"\\n' > bin/python
chmod +x bin/python && touch installed
"""
# act's own checkout leaves out .git.
CHECKOUT = """
git init && git remote add origin "$ORIGIN"
git fetch --depth=1 origin "$GITHUB_SHA" && git checkout FETCH_HEAD
"""
UPLOAD = 'mkdir -p "$UPLOADS/$NAME"; if [ -d "$FROM" ]; then FROM=$FROM/.; fi; cp -r "$FROM" "$UPLOADS/$NAME"'


def local_action(inputs, script, **env):
    steps = [{"shell": "bash", "run": script, "env": env}]
    spec = {"name": "stand-in", "inputs": {name: {} for name in inputs}, "runs": {"using": "composite", "steps": steps}}
    return yaml.safe_dump(spec)


class Act:
    def __init__(self, server, folder):
        self._server, self._folder = server, folder
        put(
            folder,
            {
                "checkout/action.yml": local_action(["persist-credentials"], CHECKOUT),
                "setup-python/action.yml": local_action(["python-version", "update-environment"], SETUP_PYTHON),
                "upload-artifact/action.yml": local_action(
                    ["name", "path", "overwrite", "if-no-files-found"],
                    UPLOAD,
                    NAME="${{ inputs.name }}",
                    FROM="${{ inputs.path }}",
                ),
            },
        )
        shutil.copytree(ROOT / "run", folder / "flipgate/run")

    def __call__(self, workflow, trigger):
        """What the eval job uploaded, by artifact and by file."""
        job = Path(tempfile.mkdtemp(dir=self._folder))
        put(job, {"flipgate.yml": workflow, "event.json": json.dumps({"repository": REPO} | trigger.payload)})
        command = [tool("act"), trigger.event, *self._options(job, trigger)]
        env = {"PATH": os.environ["PATH"], "HOME": str(job), "ACT_DISABLE_VERSION_CHECK": "1"}
        done = subprocess.run(command, cwd=job, env=env, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stdout + done.stderr
        assert not self._server.problems, self._server.problems[0]
        uploads = {artifact.name: files_in(artifact) for artifact in (job / "uploads").iterdir()}
        for name, files in uploads.items():
            self._server.github.upload(trigger.run, files, name)
        return uploads

    def _options(self, job, trigger):
        known = environment(self._server, trigger, job)
        names = ("API_URL", "SERVER_URL", "REPOSITORY", "REF", "RUN_ID", "WORKFLOW_REF")
        variables = {f"GITHUB_{name}": known[f"GITHUB_{name}"] for name in names}
        variables |= {"SHA_REF": trigger.sha, "UPLOADS": job / "uploads", "no_proxy": "127.0.0.1"}
        variables["ORIGIN"] = self._server.github.origin.as_uri()
        used = re.findall(r"actions/([\w-]+)@([\w.]+)", (job / "flipgate.yml").read_text() + json.dumps(RUN_ACTION))
        actions = {f"actions/{name}@{ref}": name for name, ref in used} | {f"OWNER/flipgate@v{__version__}": "flipgate"}
        return [
            *("--job=eval", f"--workflows={job / 'flipgate.yml'}", f"--eventpath={job / 'event.json'}"),
            *("--platform=ubuntu-latest=-self-hosted", "--container-daemon-socket=-", "--no-skip-checkout"),
            *("--action-offline-mode", "--no-cache-server", f"--secret=GITHUB_TOKEN={TOKEN}"),
            *(f"--local-repository={name}={self._folder / folder}" for name, folder in actions.items()),
            *(f"--env={name}={value}" for name, value in variables.items()),
        ]


def files_in(folder):
    """upload-artifact leaves hidden files out."""
    found = (file for file in folder.rglob("[!.]*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_text() for file in found}


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "origin").mkdir()
    with Server(GitHubWithGit(tmp_path / "origin"), None) as server:
        yield server


def test_main_uploads_a_baseline_and_a_pull_requests_small_drop_is_confirmed(cli, server, tmp_path):
    assert cli("init", "--command", COMMAND).exit_code == 0
    workflow, config = Path(WORKFLOW).read_text(), Path("flipgate.yml").read_text()
    act, github = Act(server, tmp_path), server.github
    main = github.push(APP | {"flipgate.yml": config})
    assert set(act(workflow, main)) == {"flipgate-run", "flipgate-results", "flipgate-history"}

    trigger = github.push_to(github.open_pull(), system(broken=6))
    actions = Actions(server, tmp_path)
    uploads = actions.artifacts[trigger.run["id"]] = act(workflow, trigger)
    assert set(uploads) == {"flipgate-run"}
    evaluated = Outcome({"eval": {"result": "success", "outputs": {}}, "gate": {"result": "failure"}})
    [gate] = actions.run(workflow, trigger, failed_jobs_of=evaluated).gates["gate"]
    assert (gate.code, gate.problems, gate.outputs["baseline-sha"]) == (1, ["regression"], main.sha)
