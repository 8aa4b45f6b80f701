"""`command: compare`: from the inputs and what GitHub knows, to a report."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from flipgate import api
from flipgate.context import Context, Origin
from flipgate.errors import ConfigError, FlipgateError, InputError
from flipgate.hosts.github import archive, override
from flipgate.hosts.github.baseline import BaselineSearch, Upload
from flipgate.hosts.github.client import ApiError
from flipgate.hosts.github.comment import block_key
from flipgate.hosts.github.event import PULL_EVENTS
from flipgate.hosts.github.job import Job
from flipgate.hosts.github.rules import FAILS_ONCE_MERGED, WAY_OUT, BaseCommit, Rules, from_workspace
from flipgate.phrases import count, some
from flipgate.policy import Policy
from flipgate.report import Report
from flipgate.results import Results

ReadBaseline = Callable[[Policy], Results]


class Comparison:
    """A verdict on files that have been read. The gate is asked again when GitHub has more to tell."""

    def __init__(self, gate: Callable[[Context], Report], context: Context, policy: Policy) -> None:
        self._gate = gate
        self.context = context
        self.policy = policy
        self.report = gate(context)

    def tell(self, **news: object) -> None:
        self.context = replace(self.context, **news)
        self.report = self._gate(self.context)


@dataclass(frozen=True)
class Judgement:
    report: Report
    baseline_sha: str | None
    blocked: str | None
    """What the comment should remember, if this was a block, lifted or not."""


class Judge:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._inputs = job.inputs
        self._looks_up = not job.inputs.baseline

    def run(self) -> Judgement:
        if self._looks_up and not self._job.can_call:
            raise ConfigError(
                "There is no baseline, and no token or repository with which to fetch one",
                fix="Set the input baseline, or leave github-token at its default.",
            )
        rules = self._rules()
        if self._looks_up:
            comparison = self._against_artifact(rules)
            origin = comparison.context.origin
            return self._with_history(comparison, origin.sha if origin else None)
        comparison = self._compare(rules, lambda policy: self._read(self._inputs.baseline, policy))
        return self._with_history(comparison, self._base_sha_if_known())

    def _base_sha_if_known(self) -> str | None:
        """A verdict on local files, under the workspace's config, stands without the API."""
        try:
            return self._base_sha
        except ApiError as error:
            self._job.notices.append(f"The base commit is unknown. {error}")
            return None

    @cached_property
    def _labels(self) -> list[str]:
        label = self._inputs.override_label
        return override.accepted_labels(label, self._inputs.name) if label and self._job.on_pull else []

    @cached_property
    def _ref_sha(self) -> str | None:
        return self._job.repository.resolve(self._inputs.baseline_ref) if self._inputs.baseline_ref else None

    @cached_property
    def _base_sha(self) -> str | None:
        """The commit whose config and floor apply. baseline-ref cannot take a pull request back to an older gate."""
        if self._job.on_pull:
            return self._job.event.base_sha
        return (self._ref_sha or self._job.event.base_sha) if self._looks_up else None

    @cached_property
    def _base(self) -> BaseCommit | None:
        return BaseCommit(self._job, self._base_sha) if self._base_sha else None

    def _rules(self) -> Rules:
        if self._inputs.config_from == "workspace":
            return from_workspace(self._inputs)
        try:
            if self._base:
                return self._base.rules()
        except ApiError as error:
            if self._looks_up:
                raise
            way_out = "A local baseline needs this only for the base commit's config: see the input config-from."
            raise FlipgateError(error.problem, fix=f"{error.fix} {way_out}".strip()) from error
        if not self._job.can_call and self._job.event.name in (*PULL_EVENTS, "merge_group"):
            self._job.notices.append(
                "With no github-token, the config and the floor are the workspace's, not the base commit's."
            )
        return from_workspace(self._inputs)

    def _against_artifact(self, rules: Rules) -> Comparison:
        job = self._job
        start = self._ref_sha or self._base_sha
        if start is None:
            return self._without_baseline(rules.proposed or rules, "This is the repository's first commit.")
        search = BaselineSearch(job.repository, job.event, job.inputs, start)
        upload = search.find()
        if upload is None:
            return self._without_baseline(rules.proposed or rules, search.reason())
        job.notices += search.passed_over[:2]
        with self._downloaded(upload) as read_baseline:
            comparison = self._compare(rules, read_baseline, upload.origin)
        if search.sharded and (comparison.report.cases.added or upload.run.conclusion != "success"):
            job.notices.append(_shard_notice(upload, comparison.report))
        return comparison

    def _without_baseline(self, rules: Rules, reason: str) -> Comparison:
        adopted = self._base is not None and self._base.has_config
        candidate = self._read(self._inputs.candidate, rules.policy)

        def gate(context: Context) -> Report:
            return api.no_baseline(candidate, config=rules.policy, adopted=adopted, reason=reason, context=context)

        return Comparison(gate, self._context(rules, None), rules.policy)

    @contextlib.contextmanager
    def _downloaded(self, upload: Upload) -> Iterator[ReadBaseline]:
        with tempfile.TemporaryDirectory() as folder:
            sources = archive.fetch(self._job.repository, upload.artifacts, Path(folder))

            def read(policy: Policy) -> Results:
                try:
                    # From inside the folder, every message names the artifact and its member, and no temporary path.
                    with contextlib.chdir(folder):
                        return self._read(sources, policy)
                except FlipgateError as error:
                    where = f"The baseline artifact of run {upload.run.id}, at {upload.origin.sha[:7]}, cannot be read"
                    raise InputError(where, fix=str(error)) from error

            yield read

    def _compare(self, rules: Rules, read_baseline: ReadBaseline, origin: Origin | None = None) -> Comparison:
        if rules.proposed is None:
            return self._compare_in_force(rules, read_baseline, origin)
        comparison = self._compare_under(rules.proposed, read_baseline, origin)
        notice = f"The base commit has no config or floor, so this used the new {some(rules.changes)}."
        if comparison.report.verdict != "block" and self._would_block(rules, read_baseline):
            comparison = self._compare_under(rules.proposed.flagged(rules.changes), read_baseline, origin)
            notice += " Under the defaults, it would have been blocked."
        self._job.notices.append(notice)
        return comparison

    def _compare_in_force(self, rules: Rules, read_baseline: ReadBaseline, origin: Origin | None) -> Comparison:
        """A config can be well formed and still not fit the results, as when it misspells a field."""
        try:
            comparison = self._compare_under(rules, read_baseline, origin)
        except FlipgateError as error:
            if rules.edited and not self._failure_under(rules.edited, read_baseline):
                raise FlipgateError(str(error), fix=f"That is under the base commit's config. {WAY_OUT}") from error
            raise
        if rules.edited and (failure := self._failure_under(rules.edited, read_baseline)):
            self._job.notices.append(f"{FAILS_ONCE_MERGED} {failure}")
        return comparison

    def _failure_under(self, rules: Rules, read_baseline: ReadBaseline) -> FlipgateError | None:
        try:
            self._compare_under(rules, read_baseline, None)
        except FlipgateError as error:
            return error
        return None

    def _would_block(self, rules: Rules, read_baseline: ReadBaseline) -> bool:
        try:
            return self._compare_under(rules, read_baseline, None).report.verdict == "block"
        except FlipgateError:
            # Results that cannot be read without the new config were never gated without it.
            return False

    def _compare_under(self, rules: Rules, read_baseline: ReadBaseline, origin: Origin | None) -> Comparison:
        inputs = self._inputs
        baseline, candidate = read_baseline(rules.policy), self._read(inputs.candidate, rules.policy)

        def gate(context: Context) -> Report:
            return api.compare(
                baseline,
                candidate,
                config=rules.policy,
                floor=rules.floor or False,
                recheck_baseline=inputs.recheck_baseline or None,
                recheck_candidate=inputs.recheck_candidate or None,
                answers=inputs.html_answers,
                context=context,
            )

        return Comparison(gate, self._context(rules, origin), rules.policy)

    def _context(self, rules: Rules, origin: Origin | None) -> Context:
        label = next(iter(self._labels), None)
        return Context(origin=origin, override_label=label, policy_changes=rules.changes, policy_is_new=rules.is_new)

    def _read(self, sources: list[str], policy: Policy) -> Results:
        return api.read(sources, config=policy, answers=self._inputs.html_answers)

    def _with_history(self, comparison: Comparison, baseline_sha: str | None) -> Judgement:
        """A label matters only to a block, and an earlier block only to anything else."""
        job = self._job
        key = block_key(job.event.pull.head.sha, baseline_sha) if job.comment and job.event.pull else None
        if comparison.report.verdict != "block" and key and key in self._earlier_blocks(comparison.policy):
            comparison.tell(blocked_earlier=True)
        if comparison.report.verdict != "block":
            return Judgement(comparison.report, baseline_sha, None)
        if self._labels:
            label = override.decide(job.repository, job.event, self._labels)
            if label.override or label.refusal:
                comparison.tell(override=label.override, override_refusal=label.refusal)
        return Judgement(comparison.report, baseline_sha, key)

    def _earlier_blocks(self, policy: Policy) -> list[str]:
        if self._job.comment is None or self._inputs.comment == "never":
            return []
        try:
            return self._job.comment.blocks
        except ApiError:
            if policy.levels.get("blocked-earlier") == "block":
                raise
            self._job.notices.append("Whether this commit was blocked before could not be checked.")
            return []


def _shard_notice(upload: Upload, report: Report) -> str:
    state = "" if upload.run.conclusion == "success" else ", which has not succeeded"
    ungated = f" It lacks {count(report.cases.added, 'case')} of the candidate's." if report.cases.added else ""
    return (
        f"The baseline may be missing a shard: it is {some(sorted(upload.names), 20)} from run {upload.run.id}{state}."
        f"{ungated} If one is missing, re-run that run and then this job."
    )
