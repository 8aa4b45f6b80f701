"""Making two arms comparable: the same names for the same tasks, columns and metrics."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from flipgate.errors import InputError
from flipgate.phrases import some
from flipgate.reading.part import PLAIN_FORMATS, Group
from flipgate.reading.plain import names
from flipgate.reading.positions import Hints, refuse_shifted
from flipgate.reading.values import combine, digests, squash
from flipgate.results import Hashes, Results, Scores


@dataclass(frozen=True)
class Naming:
    """Each case's names within its own task or column."""

    ids: list[str]
    keys: list[str] | None
    content: Hashes | None
    groups: list[Group] | None

    def varying(self) -> set[str]:
        """Which of task, provider and prompt it takes to tell these cases apart."""
        pairs = {pair for group in set(self.groups or ()) for pair in group}
        return {name for name, value in pairs if any(name == other and value != theirs for other, theirs in pairs)}

    def prefixes(self, by: set[str]) -> dict[Group, str]:
        return {group: "/".join(value for name, value in group if name in by) for group in set(self.groups or ())}


@dataclass(frozen=True)
class Selectors(Sequence[Mapping[str, object]]):
    """What a harness needs to run each case, made on demand since a recheck asks for few."""

    name: str
    values: list[object]
    groups: list[Group] | None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, case: Any) -> Any:
        return {self.name: self.values[case], **dict(self.groups[case] if self.groups else ())}


@dataclass(frozen=True, kw_only=True)
class Arm(Results):
    """Results, with what it takes to match them to another arm's."""

    naming: Naming
    basis: str
    blank: Sequence[str]
    hints: Mapping[str, Hints]

    def named_by(self, by: set[str]) -> "Arm":
        """Put the task, the provider or the prompt before each id. A lone one is left out, so that it may change."""
        own = self.naming
        if not by or own.groups is None:
            return replace(self, ids=own.ids, keys=own.keys, content=own.content)
        prefixes = list(map(own.prefixes(by).__getitem__, own.groups))
        content = own.content
        if content is not None:
            content = np.where(content == 0, content, combine(content, digests(prefixes)))
        return replace(
            self,
            ids=list(map("{}/{}".format, prefixes, own.ids)),
            keys=own.keys and list(map("{}/{}".format, prefixes, own.keys)),
            content=content,
        )


def match_arms(baseline: Results, candidate: Results) -> tuple[Results, Results]:
    """The two arms, ready to be paired. Refuses promptfoo columns that have no counterpart."""
    if not (isinstance(baseline, Arm) and isinstance(candidate, Arm)):
        return baseline, candidate
    refuse_shifted(baseline.hints, candidate.hints)
    if baseline.basis and candidate.basis and baseline.basis != candidate.basis:
        note = (
            f"Edits to cases cannot be seen: the baseline has their {baseline.basis}, "
            f"and the candidate their {candidate.basis}."
        )
        baseline, candidate = _without_content(baseline), _noted(_without_content(candidate), note)
        baseline, candidate = (arm.named_by(arm.naming.varying()) for arm in (baseline, candidate))
    if by := baseline.naming.varying() | candidate.naming.varying():
        baseline, candidate = baseline.named_by(by), candidate.named_by(by)
        if "task" not in by and baseline.naming.groups and candidate.naming.groups:
            candidate = _check_columns(baseline, candidate, by)
    if baseline.format in PLAIN_FORMATS and candidate.format in PLAIN_FORMATS:
        baseline, candidate = _with_blank_metrics(baseline, candidate), _with_blank_metrics(candidate, baseline)
        candidate = _with_synonym(candidate, baseline)
    elif baseline.format == candidate.format == "deepeval":
        candidate = _apart_if_turned(candidate, baseline)
    return baseline, candidate


def match_recheck(full: Results, recheck: Results) -> Results:
    """Name a recheck's cases as the full run names them, although it may hold only one of the tasks or columns."""
    if not (isinstance(full, Arm) and isinstance(recheck, Arm)) or not full.naming.groups:
        return recheck
    own = full.naming
    assert own.groups is not None
    prefix = full.ids[0].removesuffix(own.ids[0])
    dimensions = [name for name, _ in own.groups[0]]
    options = [set(dimensions), *({name} for name in dimensions)]
    by = next((by for by in options if prefix and own.prefixes(by)[own.groups[0]] + "/" == prefix), set())
    return recheck.named_by(by | recheck.naming.varying())


def _noted(arm: Arm, note: str) -> Arm:
    return replace(arm, notes=[*arm.notes, note])


def _without_content(arm: Arm) -> Arm:
    keys = arm.naming.keys
    return replace(arm, naming=replace(arm.naming, content=None if keys is None else digests(keys)))


def _check_columns(baseline: Arm, candidate: Arm, by: set[str]) -> Arm:
    ours, theirs = (set(arm.naming.prefixes(by).values()) for arm in (baseline, candidate))
    if ours == theirs:
        return candidate
    fix = (
        f"The baseline's columns are: {_selections(baseline, '--baseline-select')}. "
        f"The candidate's are: {_selections(candidate, '--candidate-select')}."
    )
    if ours.isdisjoint(theirs):
        problem = "no promptfoo column has the same provider and prompt labels in both arms"
        raise InputError(problem, fix=f"Give them the same labels, or pick one from each arm. {fix}")
    return _noted(candidate, f"Only one arm has the columns {some(sorted(ours ^ theirs))}. {fix}")


def _selections(arm: Arm, flag: str) -> str:
    return "; ".join(
        " ".join(f"{flag} {shlex.quote(f'{name}={value}')}" for name, value in group)
        for group in sorted(set(arm.naming.groups or ()))[:20]
    )


def _with_blank_metrics(arm: Arm, other: Arm) -> Arm:
    """A column that is null throughout is a metric if it is one in the other arm."""
    size = len(arm.case)
    added = {
        name: replace(scores, values=np.full(size, np.nan), applies=np.ones(size, dtype=np.bool_))
        for name, scores in other.metrics.items()
        if name in arm.blank and name not in arm.metrics
    }
    return replace(arm, metrics={**arm.metrics, **added}) if added else arm


def _with_synonym(candidate: Arm, baseline: Arm) -> Arm:
    """`passed` in one arm is the `score` of the other, if each is that arm's only score and both are pass/fail."""
    ours, theirs = ([name for name, s in arm.metrics.items() if s.role == "score"] for arm in (candidate, baseline))
    if len(ours) != 1 or len(theirs) != 1 or ours == theirs:
        return candidate
    old, new = ours[0], theirs[0]
    synonyms = {squash(old), squash(new)} <= {*names.SCORE, *names.LAST_RESORT}
    if not (synonyms and _is_pass_fail(candidate.metrics[old]) and _is_pass_fail(baseline.metrics[new])):
        return candidate
    metrics = {new if name == old else name: scores for name, scores in candidate.metrics.items()}
    return _noted(replace(candidate, metrics=metrics), f"Its {old} is compared with the baseline's {new}.")


def _apart_if_turned(candidate: Arm, baseline: Arm) -> Arm:
    """DeepEval has turned some metrics round and kept their names. Such a metric is not the baseline's."""
    metrics = {}
    for name, scores in candidate.metrics.items():
        turned = baseline.metrics.get(name, scores).direction != scores.direction
        metrics[f"{name} ({scores.direction} is better)" if turned else name] = scores
    return replace(candidate, metrics=metrics)


def _is_pass_fail(scores: Scores) -> bool:
    return bool(np.isin(scores.values[~np.isnan(scores.values)], (0, 1)).all())
