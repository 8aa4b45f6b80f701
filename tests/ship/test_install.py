"""flipgate as a user installs it: in a new environment, away from the checkout, with only what it declares."""

import os
import shutil
import sys
import venv
from functools import partial

import pytest

from tests.ship.helpers import ROOT, run, run_examples, tool

PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--quiet"]


@pytest.fixture
def source(tmp_path):
    """A copy of what a build reads, with edits that are not yet committed."""
    copy = tmp_path / "source"
    shutil.copytree(ROOT / "src", copy / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    return copy


def built_wheel(source):
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", source / "dist", source)
    return next((source / "dist").glob("flipgate-*-py3-none-any.whl"))


def git_url(source):
    git = partial(run, tool("git"), cwd=source, env=os.environ | {"GIT_CONFIG_GLOBAL": os.devnull})
    git("init")
    git("add", ".")
    git("-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--message", "test")
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [built_wheel, git_url])
def test_an_installed_flipgate_runs_the_examples(package, source, tmp_path):
    scripts = tmp_path / "venv" / "bin"
    venv.create(scripts.parent, symlinks=True)
    run(*PIP, "--python", scripts / "python", "install", "--no-compile", package(source))
    shutil.rmtree(source)

    work = tmp_path / "work"
    environ = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    run_examples(partial(run, scripts / "flipgate", cwd=work, env=environ), work)
    where = run(scripts / "python", "-c", "import flipgate; print(flipgate.__file__)", cwd=work, env=environ)
    assert where.stdout.startswith(str(scripts.parent))
