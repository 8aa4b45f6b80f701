"""The commands with which CI installs the project, from its own lock file, and what its eval needs beside that."""

import re
import shlex
from pathlib import Path

from msgspec import Struct

from flipgate.scaffold import project
from flipgate.scaffold.evaluation import Eval

NODE_LOCKS = {
    "package-lock.json": "npm ci",
    "npm-shrinkwrap.json": "npm ci",
    "pnpm-lock.yaml": "npx --yes corepack pnpm install --frozen-lockfile",
    "yarn.lock": "npx --yes corepack yarn install --frozen-lockfile",
}
"""Node.js comes without Corepack from version 25 on."""


class Install(Struct, frozen=True):
    """What one runtime installs."""

    commands: list[str]
    for_base: str | None = None
    """What the base's checkout needs, so that it runs with its own dependencies."""
    unpinned: tuple[str, ...] = ()
    """Packages that the project does not list, whose newest release CI therefore takes."""
    venv: str | None = None
    """An environment that has to come first on the PATH."""


def for_node(evaluation: Eval) -> Install | None:
    is_promptfoo = evaluation.harness == "promptfoo"
    is_node = project.is_node() or re.match(r"(node|npx)\b", evaluation.command)
    if not (is_promptfoo or (is_node and evaluation.harness is None)):
        return None
    locked = (command for lock, command in NODE_LOCKS.items() if Path(lock).is_file())
    own = next(locked, "npm install") if project.is_node() else None
    commands = [own] if own else []
    if is_promptfoo and not project.mentions("promptfoo", "package.json"):
        return Install([*commands, "npm install --global promptfoo"], own, ("promptfoo",))
    return Install(commands, own)


def for_python(evaluation: Eval) -> Install | None:
    if Path("uv.lock").is_file():
        return _with_uv(evaluation.packages)
    own = project.pip_arguments()
    if not (own or evaluation.packages):
        return Install([]) if re.search(r"\bpython", evaluation.command) else None
    listed = ("requirements.txt", "pyproject.toml")
    unpinned = tuple(package for package in evaluation.packages if not project.mentions(_name(package), *listed))
    return Install(_with_pip([*own, *evaluation.packages]), " && ".join(_with_pip(own)) or None, unpinned)


def _with_pip(arguments: list[str]) -> list[str]:
    """Beside requirements that have hashes, pip takes nothing that has none."""
    calls = [arguments[:2], arguments[2:]] if project.has_hashes() else [arguments]
    return [shlex.join(["pip", "install", *own]) for own in calls if own]


def _with_uv(packages: list[str]) -> Install:
    sync = "uv sync --locked"
    commands = ["pip install uv", sync]
    if packages:
        # What the lock has installed stays at its version.
        commands.append(shlex.join(["uv", "pip", "install", *packages]))
    unpinned = tuple(package for package in packages if not project.locked_by_uv(_name(package)))
    return Install(commands, sync, unpinned, venv=".venv")


def _name(package: str) -> str:
    return package.partition("[")[0]
