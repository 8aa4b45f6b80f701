"""`flipgate init`: what it writes is valid, fits the results, and replaces nothing unasked."""

import json
import os
import pty
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from flipgate.policy import Policy
from flipgate.scaffold.harnesses import HARNESSES
from flipgate.stored.config import parse_config
from flipgate.version import __version__
from tests.ship.helpers import RESULTS, ROOT, actionlint, check_names, is_flipgate, run, tool, zizmor

CONFIG, WORKFLOW, SCHEMA = map(Path, ("flipgate.yml", ".github/workflows/flipgate.yml", ".github/flipgate.schema.json"))
FIXTURES = ROOT / "tests/fixtures"
SAMPLES = {
    "promptfoo": "promptfoo/baseline.json",
    "inspect": "inspect/baseline.eval",
    "deepeval": "deepeval/baseline.json",
    "junit": "pytest-junit/baseline.xml",
    "lm-eval": "lm-eval/baseline",
    "pydantic-evals": "pydantic-evals/baseline.json",
}
FLIPGATE = [sys.executable, "-c", "from flipgate.cli import main; main()"]


def policy(*, uncommented=False):
    """The written config, which the reader and the schema that it names must both accept."""
    first, rest = CONFIG.read_text(encoding="utf-8").split("\n", 1)
    text = re.sub(r"^# ", "", rest, flags=re.MULTILINE) if uncommented else rest
    schema = Path(first.removeprefix("# yaml-language-server: $schema="))
    Draft202012Validator(json.loads(schema.read_bytes())).validate(yaml.safe_load(text))
    return parse_config(text.encode(), CONFIG.name)


def workflow():
    return yaml.safe_load(WORKFLOW.read_bytes())


def eval_script():
    return next(step["run"] for step in workflow()["jobs"]["eval"]["steps"] if step.get("name") == "Run the eval")


def action():
    return next(filter(is_flipgate, workflow()["jobs"]["gate"]["steps"]))["uses"]


def write_rows(rows):
    Path("results.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def test_with_no_results_it_writes_the_defaults_and_the_next_step(cli):
    result = cli("init")
    assert result.exit_code == 0
    assert policy() == Policy()
    assert policy(uncommented=True).slice_fields == ["topic"]
    assert action() == f"OWNER/flipgate@v{__version__}"
    assert SCHEMA.read_bytes() == (ROOT / "schemas/config.schema.json").read_bytes()
    assert all(text in result.stdout for text in ("Next:", "replace OWNER", "command that runs your eval"))


@pytest.mark.parametrize("name", SAMPLES)
def test_it_recognises_the_harness_and_its_suggestions_work(cli, name):
    sample = FIXTURES / SAMPLES[name]
    assert f"Recognised {HARNESSES[name].name}:" in cli("init", sample).stdout
    assert (HARNESSES[name].command or "exit 1") in eval_script()
    assert policy() == Policy()
    usual = json.loads(cli("compare", sample, sample, "--json", "-").stdout)

    suggested = policy(uncommented=True)
    CONFIG.write_text(re.sub(r"^# (?!yaml)", "", CONFIG.read_text(encoding="utf-8"), flags=re.M), encoding="utf-8")
    report = json.loads(cli("compare", sample, sample, "--json", "-").stdout)
    gated = [[metric["name"] for metric in each["metrics"] if metric["gated"]] for each in (usual, report)]
    assert gated[0] == gated[1] == [name for name, metric in suggested.metrics.items() if metric.gate]


@pytest.mark.parametrize("linter", [actionlint, zizmor])
@pytest.mark.parametrize("name", [None, *HARNESSES])
def test_the_workflow_passes_the_linters(cli, monkeypatch, name, linter):
    if name:
        monkeypatch.setattr("flipgate.scaffold.draft.PLAIN", HARNESSES[name])
    Path("requirements.txt").touch()
    cli("init")
    check_names(workflow())
    linter(WORKFLOW)


@pytest.mark.parametrize(("test", "code"), [("def test(): pass", 0), ("def test(): assert 0", 0), ("import (", 1)])
def test_pytests_command_fails_on_a_crash_and_not_on_a_failed_case(cli, test, code):
    cli("init", FIXTURES / SAMPLES["junit"])
    Path("test_eval.py").write_text(test)
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    run(tool("bash"), "-e", "-c", eval_script(), env=env, code=code)
    assert code or json.loads(cli("show", "flipgate-results", "--json", "-").stdout)["cases"] == 1


def test_only_fields_that_many_cases_share_are_suggested(cli):
    write_rows(
        {"id": n, "score": n % 2, "latency_ms": 90 + n, "topic": f"t{n % 4}", "user": f"u{n // 2}", "team": "one"}
        for n in range(80)
    )
    said = cli("init", "results.jsonl").stdout
    assert "Suggested slices: topic (" in said and "Gated: score\n" in said
    suggested = policy(uncommented=True)
    assert suggested.slice_fields == ["topic"]
    assert {name: metric.gate for name, metric in suggested.metrics.items()} == {"score": True, "latency_ms": False}


def test_options_go_into_the_config(cli):
    write_rows(
        {"meta": {"key": n, "area": f"a{n % 2}"}, "model": model, "exact": n % 2, "fluent": 0.5, "latency_ms": n}
        for n in range(40)
        for model in ("007", "other")
    )
    options = ["--id-field", "meta.key", "--select", "model=007", "--metric", "exact", "--slice-by", "meta.area"]
    assert cli("init", "results.jsonl", *options).exit_code == 0
    report = json.loads(cli("compare", "results.jsonl", "results.jsonl", "--json", "-").stdout)
    [metric] = [metric for metric in report["metrics"] if metric["gated"]]
    assert (metric["name"], metric["paired"], len(metric["slices"])) == ("exact", 40, 2)


@pytest.mark.parametrize(
    "name", ["no", "1e3", "a: b # c", "x\nalpha: 0.9", "é\u2028\x85😀", "*a, ]", "##[error]x", "<<x>>"]
)
def test_names_and_values_stay_text(cli, name):
    field = f"by {name}"
    write_rows({"id": n, "score": 1, name: n / 100, field: f"{name}{n % 2}", "arm": name} for n in range(40))
    result = cli("init", "results.jsonl", "--metric", name, "--select", f"arm={name}")
    assert result.exit_code == 0, result.output
    assert "##[" not in result.output
    assert (policy().alpha, policy().select, policy().metrics[name].gate) == (0.01, {"arm": name}, True)
    assert policy(uncommented=True).slice_fields in ([field], [])


def test_the_command_branch_and_action_go_into_the_workflow(cli):
    command = "make eval \\\n  OUT='flipgate-results/a: b' # é\n\n\techo end"
    said = cli("init", "--command", command, "--branch", "1.0+x", "--action", "acme/flipgate@v9").stdout
    assert eval_script() == f"mkdir -p flipgate-results\n{command}\n"
    assert workflow()[True]["push"]["branches"] == ["1.0\\+x"]
    assert action() == "acme/flipgate@v9" and "OWNER" not in said
    actionlint(WORKFLOW)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.jsonl"], "no such file"),
        ([RESULTS / "baseline.jsonl", "--metric", "scor"], "score"),
        ([RESULTS / "baseline.jsonl", "--slice-by", "area"], "area"),
        (["--select", "model"], "--select"),
        (["--branch", "a b"], "branch"),
        (["--action", "acme/flipgate@v1\nrun: x"], "OWNER/REPO@REF"),
        (["--command", "echo \x1b"], "control character"),
    ],
)
def test_bad_input_writes_nothing(cli, tmp_path, arguments, cause):
    result = cli("init", *arguments)
    assert result.exit_code == 2 and cause in result.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("path", [CONFIG, WORKFLOW, SCHEMA], ids=str)
def test_it_replaces_nothing_without_force(cli, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("mine: [")
    result = cli("init", RESULTS / "baseline.jsonl")
    assert result.exit_code == 2 and str(path) in result.stderr and "--force" in result.stderr
    assert [file.read_text() for file in Path().rglob("*") if file.is_file()] == ["mine: ["]
    assert cli("init", RESULTS / "baseline.jsonl", "--force").exit_code == 0
    assert policy() == Policy() and "gate" in workflow()["jobs"]


def test_it_finds_the_default_branch_and_the_root(cli, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    git = partial(run, tool("git"), "-c", "user.name=test", "-c", "user.email=test@example.com")

    def branch():
        assert "root" not in cli("init", "--force").stdout
        return workflow()[True]["push"]["branches"]

    git("init", "--initial-branch", "master")
    git("commit", "--allow-empty", "--message", "test")
    git("switch", "--create", "add-the-gate")
    assert branch() == ["master"]
    git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/release/next")
    assert branch() == ["release/next"]
    monkeypatch.chdir(".github")
    assert "repository's root, ../" in cli("init").stdout


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://user:secret@github.com/acme/flipgate.git", f"acme/flipgate@{'ab' * 20}"),
        ("ssh://git@github.com/acme/flipgate", f"acme/flipgate@{'ab' * 20}"),
        ("https://git.example/acme/flipgate", f"OWNER/flipgate@v{__version__}"),
    ],
)
def test_the_action_is_the_commit_that_pip_installed(cli, tmp_path, monkeypatch, url, expected):
    record = tmp_path / "site/flipgate-9.dist-info/direct_url.json"
    record.parent.mkdir(parents=True)
    record.write_text(json.dumps({"url": url, "vcs_info": {"vcs": "git", "commit_id": "ab" * 20}}))
    monkeypatch.syspath_prepend(tmp_path / "site")
    cli("init")
    assert action() == expected


def test_it_asks_only_on_a_terminal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    answers = f"{RESULTS / 'baseline.jsonl'}\n./my-eval\n".encode()
    subprocess.run([*FLIPGATE, "init"], input=answers, capture_output=True, check=True, timeout=60)
    assert "./my-eval" not in eval_script()

    keyboard, terminal = pty.openpty()
    with os.fdopen(keyboard, "wb", 0) as keys, os.fdopen(terminal) as screen:
        keys.write(answers)
        subprocess.run([*FLIPGATE, "init", "--force"], stdin=screen, stdout=screen, check=True, timeout=60)
    assert "./my-eval" in eval_script() and "billing" in CONFIG.read_text(encoding="utf-8")


def test_other_commands_do_not_pay_for_it():
    loaded = run(sys.executable, "-c", "import sys, flipgate.commands.init; print(*sys.modules)").stdout.split()
    assert not {"flipgate.scaffold", "jinja2"} & set(loaded)
