"""One comparison, put to four gates. All of them read the product's own report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

import flipgate
from flipgate import Floor, Policy, Report, Results
from flipgate.results import Floats, Ints, Scores
from flipgate.stats.permutation import binomial_tail

THRESHOLD = 0.02
Matrices = Sequence[Floats]
"""For each metric, a row per case and a column per run. NaN is an error."""
Outcome = dict[str, float]


@dataclass(frozen=True)
class Trial:
    baseline: Matrices
    candidate: Matrices
    floor: Floor | None
    rerun: Callable[[], tuple[Matrices, Matrices]] | None = None
    """Fresh runs of both arms, of which a recheck takes the listed cases."""
    policy: Policy = field(default_factory=Policy)
    fields: Mapping[str, Sequence[object]] = field(default_factory=dict)
    span: float = 1
    """The threshold is a share of this."""


def as_results(
    source: str, scores: Matrices, fields: Mapping[str, Sequence[object]] | None = None, only: Ints | None = None
) -> Results:
    ids = _ids(len(scores[0]))
    if only is not None:
        ids, scores = [ids[case] for case in only.tolist()], [matrix[only] for matrix in scores]
    case, run = np.indices(scores[0].shape).reshape(2, -1)
    metrics = {f"m{i}": Scores(matrix.ravel(), np.ones(matrix.size, bool)) for i, matrix in enumerate(scores)}
    runs = [str(number) for number in range(scores[0].shape[1])]
    return Results(source, "memory", ids, case, run, metrics, runs, fields=fields or {})


def compare(trial: Trial, fresh: tuple[Results, Results] | None = None) -> Report:
    return flipgate.compare(
        as_results("baseline", trial.baseline, trial.fields),
        as_results("candidate", trial.candidate, trial.fields),
        floor=trial.floor or False,
        config=trial.policy,
        recheck_baseline=fresh[0] if fresh else None,
        recheck_candidate=fresh[1] if fresh else None,
    )


def put_to_gates(trial: Trial) -> Outcome:
    first = last = compare(trial)
    extra = 0
    if first.recheck.advised and trial.rerun:
        listed = np.array([int(name) for name in first.recheck.ids])
        before, after = trial.rerun()
        fresh = as_results("fresh baseline", before, only=listed), as_results("fresh candidate", after, only=listed)
        last, extra = compare(trial, fresh), len(fresh[0].case) + len(fresh[1].case)
    return {
        "threshold": any((each.delta or 0) <= -THRESHOLD * trial.span + 1e-9 for each in first.metrics),
        "mcnemar": any(binomial_tail(each.worse, each.better) <= first.alpha for each in first.metrics),
        "flipgate": regressed(first),
        "recheck": regressed(last),
        "incomplete": first.verdict == "block" and not regressed(first),
        "warned": warned(first),
        "warned after recheck": warned(last),
        "extra calls": extra / (trial.baseline[0].size + trial.candidate[0].size),
    }


def regressed(report: Report) -> bool:
    return any(finding.code in ("regression", "slice-regression") for finding in report.findings)


def warned(report: Report) -> bool:
    warnings = (finding for finding in report.findings if finding.level == "warn")
    return report.verdict == "warn" and any(finding.code != "underpowered" for finding in warnings)


@cache
def _ids(cases: int) -> list[str]:
    return [str(case) for case in range(cases)]
