"""A merge request's notes, as the thread that the sticky comment is kept in."""

import re
from functools import cached_property

from flipgate.hosts.comment import Comment
from flipgate.hosts.gitlab.project import Project
from flipgate.hosts.gitlab.variables import MergeRequest


class Notes:
    def __init__(self, project: Project, merge_request: MergeRequest, job_url: str | None) -> None:
        self._project = project
        self._iid = merge_request.iid
        self.head = merge_request.head
        self.run_url = job_url

    def current_head(self) -> str:
        return self._project.merge_request(self._iid).sha

    def ours(self, marker: str) -> list[Comment]:
        notes = sorted(self._project.notes(self._iid), key=lambda note: note.id)
        marked = [note for note in notes if note.body.startswith(marker)]
        return [Comment(note.id, note.body) for note in marked if note.author and note.author.id == self._own_id]

    def post(self, body: str) -> None:
        self._project.post_note(self._iid, without_quick_actions(body))

    def edit(self, comment_id: int, body: str) -> None:
        self._project.edit_note(self._iid, comment_id, without_quick_actions(body))

    def delete(self, comment_id: int) -> None:
        self._project.delete_note(self._iid, comment_id)

    @cached_property
    def _own_id(self) -> int:
        return self._project.own_user().id


def without_quick_actions(body: str) -> str:
    """GitLab runs a line such as `/approve` with the token's rights.

    The Markdown report never starts a line with a user's text. This holds even if that should change.
    """
    return re.sub(r"^(\s*)/", r"\1\\/", body, flags=re.MULTILINE)
