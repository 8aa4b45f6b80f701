"""Finding the run whose artifacts are the baseline."""

import datetime
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

from flipgate.context import Origin
from flipgate.hosts.github.client import ApiError
from flipgate.hosts.github.event import Event
from flipgate.hosts.github.inputs import Inputs
from flipgate.hosts.github.replies import Artifact, Commit, Run, workflow_file
from flipgate.hosts.github.repository import PAGE_SIZE, Repository
from flipgate.phrases import count, some

TRUSTED_EVENTS = ("push", "schedule")
WHOLE_LIST = 3 * PAGE_SIZE
"""A repository with more artifacts than this has only its newest page listed."""

END_OF_TIME = datetime.datetime.max.replace(tzinfo=datetime.UTC)


@dataclass(frozen=True)
class Upload:
    """What one run uploaded: an artifact, or its shards."""

    run: Run
    artifacts: list[Artifact]
    origin: Origin

    @property
    def names(self) -> set[str]:
        return {artifact.name for artifact in self.artifacts}


class BaselineSearch:
    """One list of the repository's newest artifacts answers for most commits, so a walk back seldom costs calls."""

    def __init__(self, repository: Repository, event: Event, inputs: Inputs, start: str) -> None:
        self._repository = repository
        self._event = event
        self._start = start
        self._pattern = inputs.baseline_artifact
        self._workflow = workflow_file(inputs.baseline_workflow)
        self._depth = 0 if inputs.baseline_ref else inputs.baseline_depth
        self.sharded = any(wildcard in self._pattern for wildcard in "*?[")
        self.passed_over: list[str] = []
        """Sentences on the uploads that were found and could not be used."""
        self._searched = 0
        self._commits: dict[str, Commit] = {}
        self._lists_commits = True
        self._listed: list[Artifact] = []
        self._listed_since: datetime.datetime | None = None
        """Older artifacts than this may be missing from the list. None when it is whole."""

    def find(self) -> Upload | None:
        self._list_artifacts()
        # A run that failed or is still going may lack shards. Only an earlier run can show how many there should be.
        doubtful: list[Upload] = []
        for upload in self._uploads():
            doubtful = [newer for newer in doubtful if not self._lacks_shards(newer, upload)]
            if not self.sharded or upload.run.conclusion == "success":
                return (doubtful or [upload])[0]
            doubtful.append(upload)
        return doubtful[0] if doubtful else None

    def reason(self) -> str:
        """Where `find` looked in vain."""
        runs = "push or schedule run" + (f" of {self._workflow}" if self._workflow else "")
        before = f" or the {count(self._searched - 1, 'commit')} before it" if self._searched > 1 else ""
        return " ".join(
            [f"No {runs} at {self._start[:7]}{before} has a usable artifact {self._pattern}.", *self.passed_over[:3]]
        )

    def _lacks_shards(self, upload: Upload, earlier: Upload) -> bool:
        missing = sorted(earlier.names - upload.names)
        if missing:
            self.passed_over.append(
                f"Run {upload.run.id} at {upload.run.head_sha[:7]} was passed over: it has not succeeded, "
                f"and lacks {some(missing)}."
            )
        return bool(missing)

    def _list_artifacts(self) -> None:
        for page, last in self._repository.artifact_pages(None if self.sharded else self._pattern):
            self._listed += page.artifacts
            if not last and page.artifacts and max(page.total_count, len(self._listed)) > WHOLE_LIST:
                # GitHub lists the newest first, but does not promise to.
                newest_first = self._listed[0].created > self._listed[-1].created
                self._listed_since = self._listed[-1].created if newest_first else END_OF_TIME
                return

    def _uploads(self) -> Iterator[Upload]:
        """Usable uploads, the best first."""
        sha: str | None = self._start
        while sha:
            self._searched += 1
            for run, artifacts in self._runs_at(sha):
                if expired := [artifact.name for artifact in artifacts if artifact.expired]:
                    self.passed_over.append(f"Run {run.id} at {sha[:7]} was passed over: {some(expired)} has expired.")
                elif artifacts:
                    dates = [artifact.created_at for artifact in artifacts if artifact.created_at]
                    created = max(dates, default=run.created_at)
                    url = self._event.run_url(run.id)
                    yield Upload(
                        run, artifacts, Origin(sha=sha, created=created, commits_back=self._searched - 1, url=url)
                    )
            parents = self._commit(sha).parents if self._searched <= self._depth else []
            sha = parents[0].sha if parents else None

    def _runs_at(self, sha: str) -> Iterator[tuple[Run, list[Artifact]]]:
        """Trusted runs at a commit, with their artifacts: this workflow's before others', and the newest first."""
        listed = self._listed_at(sha)
        for run in self._ranked(map(self._repository.run, listed), sha):
            # The end of a partial list may cut a run's shards in two.
            whole = self._listed_since is None or not self.sharded
            yield run, self._matching(listed[run.id] if whole else self._repository.run_artifacts(run.id))
        if not self._list_covers(sha):
            runs = [run for run in self._repository.runs(self._workflow, head_sha=sha) if run.id not in listed]
            runs.sort(key=lambda run: (run.created_at.timestamp() if run.created_at else 0, run.id), reverse=True)
            for run in self._ranked(runs, sha):
                yield run, self._matching(self._repository.run_artifacts(run.id))

    def _listed_at(self, sha: str) -> dict[int, list[Artifact]]:
        by_run: dict[int, list[Artifact]] = {}
        for artifact in sorted(self._listed, key=_age_order, reverse=True):
            run = artifact.workflow_run
            if (
                run
                and run.id
                and run.head_sha == sha
                and run.id not in self._event.own_runs
                and self._matches(artifact)
            ):
                by_run.setdefault(run.id, []).append(artifact)
        return by_run

    def _list_covers(self, sha: str) -> bool:
        runs = [artifact.workflow_run for artifact in self._listed if self._matches(artifact)]
        if not all(run and run.id and run.head_sha for run in runs):
            return False
        if self._listed_since is None:
            return True
        date = self._commit(sha).date
        return date is not None and date > self._listed_since

    def _ranked(self, runs: Iterable[Run], sha: str) -> Iterator[Run]:
        """Lazy, since each run may cost a call, and a nightly schedule leaves many at one commit."""
        preferred = self._event.workflow_file
        others = []
        for run in (run for run in runs if self._trusted(run, sha)):
            if self._workflow or not preferred or run.workflow_file in ("", preferred):
                yield run
            else:
                others.append(run)
        yield from others

    def _trusted(self, run: Run, sha: str) -> bool:
        """A fork can name its branch main, and a run started by hand can be given any settings."""
        return (
            run.head_sha == sha
            and run.event in TRUSTED_EVENTS
            and self._event.is_this_repository(run.head_repository)
            and run.id not in self._event.own_runs
            and self._workflow in ("", run.workflow_file, str(run.workflow_id))
        )

    def _matches(self, artifact: Artifact) -> bool:
        return not artifact.from_fork and (artifact.name == self._pattern or fnmatchcase(artifact.name, self._pattern))

    def _matching(self, artifacts: list[Artifact]) -> list[Artifact]:
        """The newest of each name. A re-run can leave two, and the newer may have the lower id."""
        newest = {artifact.name: artifact for artifact in sorted(artifacts, key=_age_order) if self._matches(artifact)}
        return [newest[name] for name in sorted(newest)]

    def _commit(self, sha: str) -> Commit:
        if sha not in self._commits and self._lists_commits:
            try:
                self._commits |= {commit.sha: commit for commit in self._repository.history(sha)}
            except ApiError:
                # The list only saves calls. The single commit below stands in for it, or fails and says why.
                self._lists_commits = False
        if sha not in self._commits:
            self._commits[sha] = Commit(self._repository.commit(sha).parents, sha)
        return self._commits[sha]


def _age_order(artifact: Artifact) -> tuple[datetime.datetime, int]:
    return artifact.created, artifact.id
