"""The config and the floor that are in force, which a pull request must not be able to loosen."""

import contextlib
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from msgspec import structs

from flipgate.errors import ConfigError, FlipgateError
from flipgate.floor import Floor
from flipgate.hosts.github import workspace
from flipgate.hosts.github.inputs import Inputs, relative
from flipgate.hosts.github.job import Job
from flipgate.policy import CONFIG_FILE, FLOOR_FILE, Policy
from flipgate.stored.config import parse_config, read_config
from flipgate.stored.floor_file import parse_floor, read_floor

WAY_OUT = "The pull request that mends it needs `config-from: workspace`."
FAILS_ONCE_MERGED = "Once this is merged, the gate will fail on every pull request."


@dataclass(frozen=True)
class Rules:
    policy: Policy
    floor: Floor | None
    changes: tuple[str, ...] = ()
    """Files that differ from the ones in force."""
    proposed: "Rules | None" = None
    """The first config or floor, added by this change. It applies, since the base commit has neither."""
    edited: "Rules | None" = None
    """With the config as this change leaves it, which applies only once it is merged."""
    is_new: bool = False
    """Whether the files in `changes` are themselves the ones in force."""

    def flagged(self, changes: tuple[str, ...]) -> "Rules":
        """With a policy-changed that the new config cannot turn into a note."""
        levels = {code: level for code, level in self.policy.levels.items() if code != "policy-changed"}
        return replace(self, policy=structs.replace(self.policy, levels=levels), changes=changes, is_new=True)


def workspace_policy(inputs: Inputs) -> Policy:
    path = inputs.config or CONFIG_FILE
    return read_config(path) if inputs.config or Path(path).exists() else Policy()


def named_floor(policy: Policy, config_path: str | None) -> str | None:
    return relative(Path(config_path or CONFIG_FILE).parent / policy.floor) if policy.floor else None


def from_workspace(inputs: Inputs) -> Rules:
    policy = workspace_policy(inputs)
    path = inputs.floor or named_floor(policy, inputs.config)
    return Rules(policy, read_floor(path or FLOOR_FILE) if path or Path(FLOOR_FILE).exists() else None)


class BaseCommit:
    """The base commit's config and floor, beside those of the commit that is judged."""

    def __init__(self, job: Job, base: str) -> None:
        self._inputs = job.inputs
        self._event = job.event
        self._base = base
        self._notices = job.notices
        self._fetch = cache(job.repository.file)
        self._changes: list[str] = []

    @property
    def has_config(self) -> bool:
        return self._at(self._base, self._config_path) is not None

    def rules(self) -> Rules:
        inputs, config_path = self._inputs, self._config_path
        bare = not self.has_config and self._at(self._base, self._before_move(inputs.floor, FLOOR_FILE)) is None

        # On a bare base any config counts as new, so that a wrong 404 cannot let one lift a block unremarked.
        named = inputs.config is not None
        config = self._in_force(config_path, named=named, job_may_make=named and not bare)
        policy = Policy() if config is None else self._parse_config(config, config_path)

        by_config = named_floor(policy, config_path)
        floor_path = self._before_move(inputs.floor, by_config or FLOOR_FILE)
        named = bool(inputs.floor or by_config)
        stored = self._in_force(floor_path, named=named, job_may_make=named or bare)
        floor = None if stored is None else parse_floor(stored, self._name(floor_path))

        rules = Rules(policy, floor, tuple(self._changes))
        if self._changes and bare:
            return replace(rules, proposed=from_workspace(inputs))
        if self._changes:
            self._check_workspace_copies(floor_path)
            with contextlib.suppress(FlipgateError):
                if (edited := workspace_policy(inputs)) != policy:
                    return replace(rules, edited=Rules(edited, floor))
        return rules

    @property
    def _config_path(self) -> str:
        return self._before_move(self._inputs.config, CONFIG_FILE)

    def _before_move(self, given: str | None, usual: str) -> str:
        """A change that moves a file from its usual place, and points an input at it, is held to the old one."""
        if given is None or self._at(self._base, given) is not None:
            return given or usual
        moved = self._at(self._base, usual) is not None and self._current(usual) is None
        return usual if moved else given

    def _in_force(self, path: str, *, named: bool, job_may_make: bool) -> bytes | None:
        stored = self._at(self._base, path)
        if stored is not None:
            if _plain(self._current(path)) != _plain(stored) and not self._only_behind(path):
                self._changes.append(path)
            return stored
        if not Path(path).is_file():
            if named:
                raise ConfigError(
                    f"is neither in the workspace nor in the base commit, {self._base[:7]}",
                    fix="Correct the path, which is relative to the repository's root.",
                    path=path,
                )
            return None
        if job_may_make and self._made_by_job(path):
            self._notices.append(f"{path} is not in the repository, so the workspace's copy was used.")
            return Path(path).read_bytes()
        self._changes.append(path)
        return None

    def _only_behind(self, path: str) -> bool:
        """Whether it is the base branch that changed the file, after a branch that is judged unmerged had left it."""
        forked_at = self._event.forked_at
        return forked_at is not None and self._at(forked_at, path) == self._at(self._event.judged_sha, path)

    def _made_by_job(self, path: str) -> bool:
        # Behind a linked folder, a committed file would seem not to be in the repository.
        behind_link = workspace.is_inside(path) and workspace.first_link(Path(path))
        return not behind_link and self._at(self._event.judged_sha, path) is None

    def _current(self, path: str) -> bytes | None:
        """A file that the workspace lacks may only not have been checked out."""
        return Path(path).read_bytes() if Path(path).is_file() else self._at(self._event.judged_sha, path)

    def _at(self, sha: str, path: str) -> bytes | None:
        return self._fetch(path, sha) if workspace.is_inside(path) else None

    def _name(self, path: str) -> str:
        return path if self._at(self._base, path) is None else f"{path} at {self._base[:7]}"

    def _parse_config(self, content: bytes, path: str) -> Policy:
        try:
            return parse_config(content, self._name(path))
        except FlipgateError as error:
            if not self.has_config:
                raise
            raise ConfigError(error.problem, fix=f"{error.fix} {WAY_OUT}", path=error.path, line=error.line) from error

    def _check_workspace_copies(self, floor_path: str) -> None:
        """A broken file does no harm to this verdict, but would stop every later one."""
        for path, read in ((self._inputs.config or CONFIG_FILE, read_config), (floor_path, read_floor)):
            try:
                if Path(path).is_file():
                    read(path)
            except FlipgateError as error:
                self._notices.append(f"{FAILS_ONCE_MERGED} {error}")


def _plain(content: bytes | None) -> bytes | None:
    """A checkout may have other line endings than the repository."""
    return content and content.replace(b"\r\n", b"\n")
