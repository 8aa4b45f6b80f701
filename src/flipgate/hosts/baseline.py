"""Choosing the baseline among a host's uploads, and downloading it."""

import hashlib
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from flipgate.errors import ConfigError, InputError
from flipgate.hosts.archive import NotInArtifactError
from flipgate.hosts.host import BaselineSearch, Commits, Host, Upload
from flipgate.hosts.rules import is_adopted
from flipgate.hosts.task import Task
from flipgate.reading import list_files
from flipgate.stored.run_folder import StoredRun


@dataclass(frozen=True)
class Baseline:
    sources: Sequence[str]
    """Empty for a run folder's own run of the base."""
    sha: str | None
    upload: Upload | None = None
    folder: Path | None = None
    """Where the upload was unpacked."""
    notices: Sequence[str] = ()


@dataclass(frozen=True)
class NoBaseline:
    reason: str
    adopted: bool
    """Whether the base commit has a config, so that a baseline was to be expected."""
    notices: Sequence[str] = ()


def fetch_baseline(
    host: Host, task: Task, commits: Commits | None, downloads: Path, run: StoredRun | None = None
) -> Baseline | NoBaseline:
    """`run` is the folder that is to be replayed. It has a say only where its eval had no better baseline to use."""
    if task.baseline:
        return Baseline(task.baseline, commits and commits.base)
    if commits is None:
        if run and run.baseline:
            return Baseline((), run.base_commit, notices=["The run folder's baseline could not be checked."])
        problem = "There is no baseline, and no token or repository with which to fetch one"
        raise ConfigError(problem, fix=host.words.no_baseline_fix)
    if commits.base is None:
        return NoBaseline("This is the repository's first commit.", adopted=False)

    search = host.search_baselines(commits.base)
    found = _downloaded(search, downloads)
    baseline = _for_replay(host, commits, found, run) if run and run.baseline else next(found, None)
    if baseline is None:
        return NoBaseline(" ".join([search.where(), *search.passed_over[:3]]), is_adopted(host, task, commits))
    return replace(baseline, notices=[*search.passed_over[:2], *baseline.notices])


def download(upload: Upload, downloads: Path) -> Baseline:
    folder = Path(tempfile.mkdtemp(dir=downloads))
    return Baseline([str(folder / path) for path in upload.fetch(folder)], upload.origin.sha, upload, folder)


def _downloaded(search: BaselineSearch, downloads: Path) -> Iterator[Baseline]:
    for upload in search.uploads():
        try:
            yield download(upload, downloads)
        except NotInArtifactError as error:
            search.passed_over.append(f"The upload of {upload.run} was passed over. {error.problem}.")


def _for_replay(host: Host, commits: Commits, found: Iterator[Baseline], run: StoredRun) -> Baseline | None:
    """The rounds replay only against the baseline that they began with, and main may have uploaded a better one since.

    So an upload gives way to the folder's own baseline if it came after this run started, and never otherwise.
    """
    best = None
    for baseline in found:
        if not run.baseline_was_run and _digests(baseline.sources) == _digests([str(run.baseline)]):
            return baseline
        best = best or baseline
        if not _came_during_this_run(host, baseline):
            break
    else:
        if run.baseline_was_run:
            return _own_baseline(commits, run)
    notice = "The run folder began with another baseline than this one, which applies. Re-run all jobs to renew it."
    return best and replace(best, notices=[notice])


def _own_baseline(commits: Commits, run: StoredRun) -> Baseline:
    # An event that judges an unmerged branch does not say which commit the eval was merged onto.
    if run.base_commit != commits.base and commits.forked_at is None:
        problem = f"The run folder's base is not this change's base commit, {(commits.base or '')[:7]}"
        raise InputError(problem, fix="Re-run all jobs.")
    return Baseline((), commits.base)


def _came_during_this_run(host: Host, baseline: Baseline) -> bool:
    uploaded, started = baseline.upload and baseline.upload.origin.created, host.started()
    return uploaded is not None and started is not None and uploaded > started


def _digests(sources: Sequence[str]) -> list[bytes]:
    digests = []
    for path in list_files(sources):
        with Path(path).open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").digest())
    return sorted(digests)
