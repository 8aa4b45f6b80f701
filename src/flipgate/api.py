"""The one load-and-compare sequence, which the command line, the action and Python callers all use."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import replace

from msgspec import json

from flipgate.context import Context
from flipgate.errors import ConfigError
from flipgate.floor import Floor
from flipgate.gate.judge import judge, judge_alone
from flipgate.gate.measure_floor import measure
from flipgate.policy import Claim, Policy
from flipgate.reading import ReadOptions, Source, match_arms, match_recheck, read_results, read_runs
from flipgate.report import Report, Verdict
from flipgate.results import Results
from flipgate.settings import Config, FloorSource, load_floor, load_policy

Names = str | Sequence[str]
Selection = Mapping[str, str | int | float | bool] | None


def read(
    source: Source,
    *,
    config: Config = None,
    id_field: str | None = None,
    select: Selection = None,
    metrics: Names = (),
    answers: bool = False,
    progress: bool = False,
) -> Results:
    """Read one arm: a file, a folder, a glob, or a list of them. `answers` keeps the text for the HTML report."""
    options = _options(load_policy(config, id_field=id_field), metrics, select, answers=answers, progress=progress)
    return read_results(source, options if options.fields else replace(options, fields=None))


def measure_floor(
    *runs: Source | Results,
    config: Config = None,
    tags: Mapping[str, str] | None = None,
    allow_drift: bool = False,
    id_field: str | None = None,
    select: Selection = None,
    metrics: Names = (),
    progress: bool = False,
) -> Floor:
    """Measure the noise in two or more runs of one system. Raises `DriftError` if one of them stands out."""
    policy = load_policy(config, id_field=id_field)
    sources = [run for run in runs if not isinstance(run, Results)]
    if len(sources) == len(runs):
        results = read_runs(sources, replace(_options(policy, metrics, select, progress=progress), fields=()))
    elif len(runs) == 1 and isinstance(runs[0], Results):
        results = runs[0]
        _refuse_late_options(results, id_field or select)
    else:
        raise ConfigError("runs that were read apart cannot be joined", fix="Pass their paths, or one `read` of all.")
    today = datetime.datetime.now(datetime.UTC).date()
    return measure(results, policy, today=today, metrics=_names(metrics), tags=tags, allow_drift=allow_drift)


def compare(
    baseline: Source | Results,
    candidate: Source | Results,
    *,
    floor: FloorSource = None,
    config: Config = None,
    metrics: Names = (),
    id_field: str | None = None,
    slice_by: Names = (),
    cluster_by: str | None = None,
    claim: Claim | None = None,
    select: Selection = None,
    baseline_select: Selection = None,
    candidate_select: Selection = None,
    recheck_baseline: Source | Results | None = None,
    recheck_candidate: Source | Results | None = None,
    answers: bool = False,
    context: Context | None = None,
    progress: bool = False,
) -> Report:
    """Judge a candidate against a baseline. The options are those of `flipgate compare`, and beat the config."""
    if (recheck_baseline is None) != (recheck_candidate is None):
        raise ConfigError("a recheck needs fresh runs of both arms", fix="Give the baseline's and the candidate's.")
    for arm, own in (baseline, baseline_select), (candidate, candidate_select):
        _refuse_late_options(arm, id_field or select or own)
    policy = load_policy(config, id_field=id_field, slice_by=_names(slice_by), cluster_by=cluster_by, claim=claim)
    stored = load_floor(floor, policy)
    for_baseline, for_candidate = (
        _options(policy, metrics, {**(select or {}), **(own or {})}, answers=answers, progress=progress)
        for own in (baseline_select, candidate_select)
    )
    before, after = match_arms(_results(baseline, for_baseline), _results(candidate, for_candidate))
    fresh = None
    if recheck_baseline is not None and recheck_candidate is not None:
        fresh = (
            match_recheck(before, _results(recheck_baseline, replace(for_baseline, text=False, fields=()))),
            match_recheck(after, _results(recheck_candidate, replace(for_candidate, text=False, fields=()))),
        )
        same_files = not isinstance(recheck_baseline, Results) and recheck_baseline == recheck_candidate
        if same_files and for_baseline.select == for_candidate.select:
            fix = "Give the baseline's fresh runs for one, and the candidate's for the other."
            raise ConfigError("both arms of the recheck are the same results", fix=fix, path=fresh[0].source)
    context = context or Context()
    return judge(
        before,
        after,
        policy=policy,
        context=context,
        floor=stored,
        metrics=_names(metrics),
        fresh=fresh,
        answers=answers,
    )


def no_baseline(
    candidate: Source | Results, *, config: Config = None, adopted: bool, reason: str, context: Context | None = None
) -> Report:
    """The report when a look-up found no baseline. It blocks once the base commit has `adopted` flipgate."""
    policy = load_policy(config)
    results = _results(candidate, _options(policy, (), None))
    return judge_alone(results, policy=policy, context=context or Context(), adopted=adopted, reason=reason)


def exit_code(verdict: Verdict, fail_on: str = "block", warn_exit_code: int = 0) -> int:
    if fail_on == "never" or verdict == "pass":
        return 0
    return 1 if verdict == "block" or fail_on == "warn" else warn_exit_code


def recheck_lines(report: Report) -> str:
    """JSON Lines: each case to run again, with what its harness needs to select it. Empty if none is advised."""
    return json.Encoder().encode_lines(report.recheck.selectors).decode()


def _names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def _refuse_late_options(source: Source | Results, given: object) -> None:
    if given and isinstance(source, Results):
        raise ConfigError("results that are already read cannot take select or id_field", fix="Pass those to `read`.")


def _results(source: Source | Results, options: ReadOptions) -> Results:
    return source if isinstance(source, Results) else read_results(source, options)


def _options(
    policy: Policy, metrics: Names, select: Selection, *, answers: bool = False, progress: bool = False
) -> ReadOptions:
    return ReadOptions(
        id_field=policy.id_field,
        select={name: str(value) for name, value in {**policy.select, **(select or {})}.items()},
        metrics=_names(metrics) or list(policy.metrics),
        fields=[*policy.slice_fields, *filter(None, [policy.cluster_by])],
        text=answers,
        progress=progress,
    )
