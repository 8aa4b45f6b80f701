"""Taking results, or the history, out of the one zip that GitLab keeps for each job."""

import glob
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PurePath

from flipgate.hosts import archive
from flipgate.hosts.archive import Artifact, NotInArtifactError
from flipgate.hosts.gitlab.project import Job, Project, is_absent
from flipgate.hosts.http import ApiError


def of_job(project: Project, job: Job, only: str = "") -> Artifact:
    return Artifact(f"job-{job.id}", partial(project.download, job.id), only=only)


def latest(project: Project, branch: str, job_name: str, only: str = "") -> Artifact:
    return Artifact("latest", partial(project.download_latest, branch, job_name), only=only)


def unpack(artifacts: Sequence[Artifact], folder: Path) -> list[str]:
    try:
        return archive.fetch(artifacts, folder)
    except ApiError as error:
        if is_absent(error):
            raise NotInArtifactError("The job's artifacts have expired, or it kept none") from error
        raise


def unpack_results(artifacts: Sequence[Artifact], candidate: str, folder: Path) -> list[str]:
    """A job may keep other things too. Its results are what it has at the candidate's path, or else all of it."""
    unpack(artifacts, folder)
    return [_same_path(folder, artifact.name, candidate) or artifact.name for artifact in artifacts]


def _same_path(folder: Path, artifact: str, candidate: str) -> str | None:
    path = PurePath(artifact, candidate)
    if ".." in path.parts:
        return None
    # The candidate may be a glob, and Path.glob does not match as the reader does.
    is_there = (folder / path).exists() or glob.glob(str(path), root_dir=folder, recursive=True)  # noqa: PTH207
    return path.as_posix() if is_there else None
