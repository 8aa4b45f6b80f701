"""Runs `flipgate gitlab` as a job would: in a checkout of the pipeline's commit, with the predefined variables."""

import contextlib
import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from click.testing import CliRunner

from flipgate.cli import main
from tests.hosts.gitlab.fake import ACCESS_TOKEN, JOB_TOKEN, WEB, put


@dataclass
class Done:
    code: int
    log: str
    folder: Path

    @property
    def report(self):
        return json.loads((self.folder / "report.json").read_bytes())

    @property
    def problems(self):
        """The codes of the findings that are more than notes."""
        return [finding["code"] for finding in self.report["findings"] if finding["level"] != "note"]

    def message(self, code):
        return next(finding["message"] for finding in self.report["findings"] if finding["code"] == code)

    def kept(self, *paths):
        """The files under these paths, as `artifacts:paths` would take them."""
        found = (file for path in paths for file in [self.folder / path, *(self.folder / path).rglob("*")])
        return {file.relative_to(self.folder).as_posix(): file.read_bytes() for file in found if file.is_file()}


def in_process(folder, arguments, variables):
    inherited = {name: None for name in os.environ if name.startswith(("CI_", "FLIPGATE_GITLAB"))}
    with contextlib.chdir(folder):
        result = CliRunner().invoke(main, arguments, env=inherited | variables, catch_exceptions=False)
    return result.exit_code, result.output


class Jobs:
    """`gate(pipeline, results, "--name", "search")` runs the gate on results that an earlier job made."""

    def __init__(self, server, folder, launch=in_process):
        self._server, self._folder, self._launch = server, folder, launch

    def __call__(self, pipeline, results, *options, files=None, **more):
        made = {} if results is None else {"flipgate-results/results.jsonl": results}
        return self.run(pipeline, ["gitlab", *options, "--json", "report.json"], files=made | (files or {}), **more)

    def run(self, pipeline, arguments, *, job="gate", files=None, token=ACCESS_TOKEN, **variables):
        folder = self.checkout(pipeline)
        put(folder, files or {})
        self._server.routes.clear()
        variables = self.variables(pipeline, token) | {"CI_JOB_NAME": job} | variables
        code, log = self._launch(folder, arguments, variables)
        assert not self._server.problems, self._server.problems[0]
        assert not [secret for secret in (ACCESS_TOKEN, JOB_TOKEN, "signed-secret") if secret in log]
        return Done(code, log, folder)

    def checkout(self, pipeline):
        """Shallow, as a runner's is."""
        gitlab, folder = self._server.gitlab, Path(tempfile.mkdtemp(dir=self._folder))
        for command in (
            ["init"],
            ["remote", "add", "origin", gitlab.folder.as_uri()],
            ["fetch", "--depth", "1", "origin", pipeline.sha],
            ["switch", "--detach", pipeline.sha],
        ):
            assert gitlab.git("-C", folder, *command) is not None, command
        return folder

    def variables(self, pipeline, token=ACCESS_TOKEN):
        return pipeline.variables | {
            "CI_API_V4_URL": self._server.url,
            "CI_JOB_TOKEN": JOB_TOKEN,
            "CI_JOB_URL": f"{WEB}/-/jobs/1",
            "FLIPGATE_GITLAB_TOKEN": token or "",
            "no_proxy": "127.0.0.1",
        }
