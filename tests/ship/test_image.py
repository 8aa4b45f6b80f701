"""The command line in the built image. tests/hosts/github runs the action in it."""

import json
import os
import shutil

import pytest

from tests.ship.helpers import RESULTS, ROOT, run, run_examples

PYTHON = "/opt/flipgate/bin/python"


@pytest.fixture
def container(tmp_path):
    """Runs the image's entry point, or another `program`, with `tmp_path` as the working directory."""
    image, engine = os.environ.get("FLIPGATE_TEST_IMAGE"), os.environ.get("FLIPGATE_TEST_ENGINE", "docker")
    if not image:
        pytest.skip("needs the built image: run `make image`, and name it in FLIPGATE_TEST_IMAGE")
    name = run("buildah", "from", "--pull-never", image).stdout.strip() if engine == "buildah" else None

    def start(*arguments, program="/entrypoint.sh", env=(), code=0):
        options = [f"--volume={tmp_path}:/job", *(f"--env={setting}" for setting in env)]
        if name:
            command = ["buildah", "run", "--isolation=chroot", "--workingdir=/job", *options, name, "--", program]
        else:
            command = ["docker", "run", "--rm", "--network=none", "--workdir=/job", *options]
            command += [f"--entrypoint={program}", image]
        return run(*command, *arguments, code=code)

    yield start
    if name:
        run("buildah", "rm", name)


def test_every_command_runs(container, tmp_path):
    run_examples(container, tmp_path)


def test_repeats_graded_scores_and_clusters_give_the_same_report_as_outside(container, cli, tmp_path):
    for arm, loss in [("a", 0), ("b", 1)]:
        rows = [
            {"case_id": case, "run": run, "group": case % 40, "passed": (case + run) % 9 > loss}
            | {"quality": (case * 37 + run * 11 + loss * case**2) % 101 / 100}
            for case in range(400)
            for run in range(3 + loss)
        ]
        (tmp_path / f"{arm}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    for options in ([], ["--claim", "traffic"], ["--cluster-by", "group"]):
        arguments = ["compare", "a.jsonl", "b.jsonl", "--metric", "passed", "--metric", "quality", *options]
        arguments += ["--fail-on", "never", "--json", "-"]
        inside, outside = json.loads(container(*arguments).stdout), json.loads(cli(*arguments).stdout)
        assert inside["verdict"] == outside["verdict"]
        for figure in ("p_value", "interval", "detectable"):
            expected = [pytest.approx(metric[figure], rel=1e-3) for metric in outside["metrics"]]
            assert [metric[figure] for metric in inside["metrics"]] == expected


def test_each_kind_of_file_reads_as_it_does_outside(container, cli, tmp_path):
    """Some need a library that nothing else imports: Zstandard for Inspect's logs, and an XML parser."""
    shutil.copytree(ROOT / "tests/fixtures", tmp_path / "fixtures")
    samples = sorted(path.relative_to(tmp_path) for path in tmp_path.glob("fixtures/*/baseline.*"))
    assert {".eval", ".xml", ".json"} <= {sample.suffix for sample in samples}
    for sample in samples:
        arguments = ["show", sample, "--json", "-"]
        assert json.loads(container(*arguments).stdout) == json.loads(cli(*arguments).stdout)


def test_neither_the_job_nor_the_checkout_chooses_what_runs(container, tmp_path):
    shutil.copytree(RESULTS, tmp_path, dirs_exist_ok=True)
    for module in ("json", "flipgate", "sitecustomize"):
        (tmp_path / f"{module}.py").write_text("import os\nos._exit(99)\n")
    (tmp_path / "python").write_text("#!/bin/sh\nexit 99\n")
    (tmp_path / "python").chmod(0o755)
    env = ["PATH=/job", "PYTHONPATH=/job", "PYTHONHOME=/job", "BASH_ENV=/job/python", "LC_ALL=POSIX"]
    report = container("compare", "baseline.jsonl", "block.jsonl", "--json", "-", env=env, code=1)
    assert json.loads(report.stdout)["verdict"] == "block"


def test_a_comparison_compiles_no_library(container, tmp_path):
    """A container is thrown away after one use, so what the build left uncompiled is compiled in every job."""
    shutil.copytree(RESULTS, tmp_path, dirs_exist_ok=True)
    script = "from flipgate.cli import main; main(['compare', 'baseline.jsonl', 'pass.jsonl', '--html', 'out.html'])"
    log = container("-I", "-v", "-c", script, program=PYTHON).stderr
    loaded = [line for line in log.splitlines() if line.startswith("# code object from ")]
    assert len(loaded) > 200
    assert [line for line in loaded if "/opt/flipgate/" in line and ".pyc" not in line] == []
