"""What the container runs: the environment in, an exit code out."""

import contextlib
import traceback
from collections.abc import Mapping
from pathlib import Path

from flipgate import api
from flipgate.errors import CANNOT_JUDGE, DriftError, FlipgateError
from flipgate.hosts.github import rules, workspace
from flipgate.hosts.github.client import Patience
from flipgate.hosts.github.job import Job
from flipgate.hosts.github.judge import Judge
from flipgate.hosts.github.publish import BLANK_OUTPUTS, publish_error, publish_report
from flipgate.phrases import count
from flipgate.policy import FLOOR_FILE
from flipgate.render.markdown import render_markdown_error, render_markdown_floor
from flipgate.settings import refuse_misnamed_config
from flipgate.stored.floor_file import dump_floor


def main(environ: Mapping[str, str], patience: Patience | None = None) -> int:
    job = Job(environ, patience or Patience())
    with contextlib.ExitStack() as stack:
        stack.callback(job.repository.client.close)
        try:
            stack.enter_context(contextlib.chdir(environ.get("GITHUB_WORKSPACE") or Path.cwd()))
            job.inputs.check()
            if not job.inputs.config:
                refuse_misnamed_config()
            return _measure_floor(job) if job.inputs.command == "floor" else _compare(job)
        except FlipgateError as error:
            message = str(error)
        except OSError as error:
            message = f"{error.filename or 'The runner'}: {error.strerror or type(error).__name__}."
        except Exception as error:
            message = _log_crash(job, error)
        try:
            publish_error(job, message)
        except Exception as error:
            # Exit 1 would read as a block, which a label can lift.
            _log_crash(job, error)
        return CANNOT_JUDGE


def _compare(job: Job) -> int:
    judgement = Judge(job).run()
    publish_report(job, judgement)
    return api.exit_code(judgement.report.verdict, job.inputs.fail_on)


def _measure_floor(job: Job) -> int:
    inputs = job.inputs
    policy = rules.workspace_policy(inputs)
    path = inputs.floor or rules.named_floor(policy, inputs.config) or FLOOR_FILE
    if not (inputs.floor or workspace.is_inside(path)):
        raise FlipgateError("the config names a floor outside the workspace", fix="Name one inside it.", path=path)
    try:
        floor = api.measure_floor(*inputs.runs, config=policy, tags=inputs.tags, allow_drift=inputs.allow_drift)
    except DriftError as error:
        message = f"{error} No floor was written. In a workflow, the option is `allow-drift: true`."
        job.runner.annotate("error", "flipgate: the runs drift", message)
        job.runner.summarise(render_markdown_error(message, name=inputs.name or None))
        job.runner.set_outputs(BLANK_OUTPUTS | {"verdict": "block"})
        return 1
    workspace.write(path, dump_floor(floor))
    job.runner.log(f"Wrote {path}, from {count(floor.runs, 'run')}.")
    job.runner.summarise(render_markdown_floor(floor, path))
    job.runner.set_outputs(BLANK_OUTPUTS | {"verdict": "pass", "floor-file": path})
    return 0


def _log_crash(job: Job, error: Exception) -> str:
    """Only where it happened: the exception's own text may quote a model's answer."""
    job.runner.log("".join(traceback.format_tb(error.__traceback__)) + type(error).__name__)
    return f"flipgate crashed with {type(error).__name__}. This is a bug: please report it, with the step's log."
