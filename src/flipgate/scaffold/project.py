"""What can be learnt from the working directory, and from how flipgate was installed."""

import json
import re
import subprocess
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

from flipgate.version import __version__

UNKNOWN_OWNER = "OWNER"
ACTION_PATTERN = re.compile(r"[\w.-]+/[\w./-]+@[\w./-]+", re.ASCII)


def _git(*arguments: str) -> str:
    """Empty outside a repository, or with no git."""
    try:
        done = subprocess.run(["git", *arguments], capture_output=True, text=True, errors="replace", check=False)
    except OSError:
        return ""
    return done.stdout.strip() if done.returncode == 0 else ""


def way_to_root() -> str:
    """Such as `../../`, and empty at the repository's root."""
    return _git("rev-parse", "--show-cdup")


def default_branch() -> str:
    if remote := _git("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"):
        return remote.removeprefix("refs/remotes/origin/")
    # Not the current branch, which is likely to be the one that adds the gate.
    usual = _git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/main", "refs/heads/master").split()
    if usual:
        return usual[0]
    unborn = "" if _git("for-each-ref", "refs/heads") else _git("branch", "--show-current")
    return unborn or "main"


def installed_action() -> str:
    """The repository and commit that pip installed flipgate from, if that was on GitHub."""
    records = (package.read_text("direct_url.json") for package in metadata.distributions(name="flipgate"))
    origin = json.loads(next(records, None) or "{}")
    url = urlsplit(origin.get("url", ""))
    action = f"{url.path.strip('/').removesuffix('.git')}@{origin.get('vcs_info', {}).get('commit_id', '')}"
    if url.hostname == "github.com" and ACTION_PATTERN.fullmatch(action):
        return action
    return f"{UNKNOWN_OWNER}/flipgate@v{__version__}"


def python_requirements() -> str:
    """The arguments with which pip installs the project's own dependencies."""
    if Path("requirements.txt").is_file():
        return "-r requirements.txt"
    return "." if Path("pyproject.toml").is_file() else ""
