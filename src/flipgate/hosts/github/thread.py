"""A pull request's comments, and which of them are ours."""

import contextlib
from collections.abc import Iterator

from flipgate.hosts.comment import Comment
from flipgate.hosts.github.event import Event
from flipgate.hosts.github.replies import Pull
from flipgate.hosts.github.repository import WORKFLOW_BOT, Repository
from flipgate.hosts.http import ApiError


class PullThread:
    def __init__(self, repository: Repository, event: Event, pull: Pull) -> None:
        self._repository = repository
        self._number = pull.number
        self.head = pull.head.sha
        self.run_url = event.own_url
        self._has_fork_token = event.has_fork_token

    def current_head(self) -> str:
        return self._repository.head_of(self._number)

    def ours(self, marker: str) -> list[Comment]:
        marked = [
            (comment.user.login.lower(), Comment(comment.id, comment.body))
            for comment in self._repository.comments(self._number)
            if comment.user and comment.body and comment.body.startswith(marker)
        ]
        if not marked:
            return []
        author = self._author({login for login, _ in marked}).lower()
        return [comment for login, comment in marked if login == author]

    def post(self, body: str) -> None:
        with self._explaining_forks():
            self._repository.post_comment(self._number, body)

    def edit(self, comment_id: int, body: str) -> None:
        with self._explaining_forks():
            self._repository.edit_comment(comment_id, body)

    def delete(self, comment_id: int) -> None:
        self._repository.delete_comment(comment_id)

    @contextlib.contextmanager
    def _explaining_forks(self) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            if error.status in (403, 404) and self._has_fork_token:
                raise error.with_advice("A pull request from a fork only ever gets a read-only token.") from error
            raise

    def _author(self, candidates: set[str]) -> str:
        """Whose token this is. Where only the workflow's has such a comment, that one is taken on any doubt."""
        try:
            login = self._repository.user_login()
        except ApiError:
            if candidates != {WORKFLOW_BOT}:
                raise
            return WORKFLOW_BOT
        # The workflow's token and an app's look alike. Which it is matters once another bot has such a comment.
        other_bot = any(candidate.endswith("[bot]") for candidate in candidates - {WORKFLOW_BOT})
        return login or (self._repository.bot_login() if other_bot else WORKFLOW_BOT)
