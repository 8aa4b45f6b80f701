"""The action's inputs, checked."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from flipgate.errors import ConfigError
from flipgate.phrases import clip

Choice = TypeVar("Choice", bound=str)
CommentMode = Literal["always", "on-problem", "never"]

DEFAULTS = {
    "baseline-artifact": "flipgate-results",
    "baseline-depth": "20",
    "config-from": "base",
    "comment": "always",
    "fail-on": "block",
    "override-label": "flipgate-override",
    "html-answers": "true",
    "command": "compare",
    "allow-drift": "false",
}
"""The same as in action.yml, for when the image is run without it."""
MAX_DEPTH = 500
MAX_NAME = 100


@dataclass(frozen=True)
class Inputs:
    """Each input is checked when it is read, so that a wrong one does not keep the others from reporting it."""

    environ: Mapping[str, str]

    def check(self) -> None:
        """Refuse wrong inputs before any work is done."""
        _ = self.comment, self.fail_on, self.config_from, self.baseline_depth, self.html_answers, self.allow_drift
        if len(self.name) > MAX_NAME or not self.name.isprintable():
            raise ConfigError(f"The input name must be one line of at most {MAX_NAME} characters")
        if not re.fullmatch(r"[!-~]*", self.token):
            raise ConfigError("The input github-token has characters that no token has", fix="Check the secret.")
        for key in ("baseline-artifact", "baseline-workflow", "baseline-ref", "config", "floor", "override-label"):
            if len(self._lines(key)) > 1:
                raise ConfigError(f"The input {key} takes one value, not a list")
        if self.command == "floor":
            if not self.runs:
                raise ConfigError("command: floor needs the input runs", fix="List two or more runs, one per line.")
            return
        if not self.candidate:
            raise ConfigError("The input candidate is empty", fix="Set it to the file, folder or glob of the results.")
        if self.baseline and self.baseline_ref:
            raise ConfigError("The inputs baseline and baseline-ref both name a baseline", fix="Keep one of them.")
        if self.baseline_ref and ".." in self.baseline_ref:
            raise self._wrong("baseline-ref", "a commit, a branch or a tag")
        if bool(self.recheck_baseline) != bool(self.recheck_candidate):
            raise ConfigError(
                "A recheck needs both recheck-baseline and recheck-candidate", fix="Give both or neither."
            )

    @property
    def command(self) -> Literal["compare", "floor"]:
        return self._choice("command", ("compare", "floor"))

    @property
    def token(self) -> str:
        return self._text("github-token")

    @property
    def name(self) -> str:
        return self._text("name")

    @property
    def slug(self) -> str:
        """The name in a form that is safe in a path and in a marker, and that no other name has."""
        plain = re.sub(r"[^a-z0-9_]+", "-", self.name.lower()).strip("-")[:60]
        if plain == self.name:
            return plain
        return f"{plain}_{hashlib.sha256(self.name.encode(errors='replace')).hexdigest()[:8]}"

    @property
    def candidate(self) -> list[str]:
        return self._paths("candidate")

    @property
    def baseline(self) -> list[str]:
        return self._paths("baseline")

    @property
    def recheck_baseline(self) -> list[str]:
        return self._paths("recheck-baseline")

    @property
    def recheck_candidate(self) -> list[str]:
        return self._paths("recheck-candidate")

    @property
    def runs(self) -> list[str]:
        return self._paths("runs")

    @property
    def config(self) -> str | None:
        return next(iter(self._paths("config")), None)

    @property
    def floor(self) -> str | None:
        return next(iter(self._paths("floor")), None)

    @property
    def baseline_artifact(self) -> str:
        return self._text("baseline-artifact")

    @property
    def baseline_workflow(self) -> str:
        return self._text("baseline-workflow")

    @property
    def baseline_ref(self) -> str:
        return self._text("baseline-ref")

    @property
    def baseline_depth(self) -> int:
        text = self._text("baseline-depth")
        if not re.fullmatch(r"[0-9]{1,3}", text) or int(text) > MAX_DEPTH:
            raise self._wrong("baseline-depth", f"a whole number from 0 to {MAX_DEPTH}")
        return int(text)

    @property
    def config_from(self) -> Literal["base", "workspace"]:
        return self._choice("config-from", ("base", "workspace"))

    @property
    def comment(self) -> CommentMode:
        return self._choice("comment", ("always", "on-problem", "never"))

    @property
    def fail_on(self) -> Literal["block", "warn", "never"]:
        return self._choice("fail-on", ("block", "warn", "never"))

    @property
    def override_label(self) -> str:
        """The one input for which an empty string is not the default: it turns overrides off."""
        return self.environ.get("INPUT_OVERRIDE-LABEL", DEFAULTS["override-label"]).strip()

    @property
    def html_answers(self) -> bool:
        return self._choice("html-answers", ("true", "false")) == "true"

    @property
    def allow_drift(self) -> bool:
        return self._choice("allow-drift", ("true", "false")) == "true"

    @property
    def tags(self) -> dict[str, str]:
        pairs = [line.partition("=") for line in self._lines("tags")]
        if not all(key and equals for key, equals, _ in pairs):
            raise self._wrong("tags", "key=value, one per line")
        return {key.strip(): value.strip() for key, _, value in pairs}

    def _text(self, key: str) -> str:
        return self.environ.get(f"INPUT_{key.upper()}", "").strip() or DEFAULTS.get(key, "")

    def _lines(self, key: str) -> list[str]:
        return [line.strip() for line in self._text(key).splitlines() if line.strip()]

    def _paths(self, key: str) -> list[str]:
        return [relative(line) for line in self._lines(key)]

    def _choice(self, key: str, choices: Sequence[Choice]) -> Choice:
        for choice in choices:
            if choice == self._text(key).lower():
                return choice
        raise self._wrong(key, f"{', '.join(choices[:-1])} or {choices[-1]}")

    def _wrong(self, key: str, wanted: str) -> ConfigError:
        return ConfigError(f"The input {key} is '{clip(self._text(key))}'", fix=f"It must be {wanted}.")


def relative(path: str | Path) -> str:
    """A path as the repository would spell it, if it is in the workspace, which is the working directory."""
    plain = Path(os.path.normpath(path))
    return (plain.relative_to(Path.cwd()) if plain.is_relative_to(Path.cwd()) else plain).as_posix()
