"""One comment for each suite, edited in place, which also remembers what was blocked."""

import hashlib
import re
from functools import cached_property

from flipgate.hosts.github.client import ApiError
from flipgate.hosts.github.replies import Comment, Pull
from flipgate.hosts.github.repository import WORKFLOW_BOT, Repository

REMEMBERED_BLOCKS = 30


def block_key(head: str, baseline: str | None) -> str:
    return hashlib.sha256(f"{head} {baseline}".encode()).hexdigest()[:12]


class StickyComment:
    """A comment is ours only if we wrote it and it starts with our marker, where no case id can stand."""

    def __init__(self, repository: Repository, pull: Pull, slug: str) -> None:
        self._repository = repository
        self._pull = pull
        self._marker = f"<!-- flipgate:{slug} -->" if slug else "<!-- flipgate -->"

    @cached_property
    def existing(self) -> list[Comment]:
        """Ours, oldest first. There is more than one only after a race."""
        return self._find()

    @property
    def blocks(self) -> list[str]:
        """The keys of earlier blocks, oldest first."""
        pattern = re.compile(re.escape(self._marker) + r"\r?\n<!-- blocked: ([0-9a-f ]+) -->")
        matches = [pattern.match(comment.body or "") for comment in self.existing]
        return [key for match in matches if match for key in match[1].split()]

    def head_moved(self) -> bool:
        try:
            return self._repository.head_of(self._pull.number) != self._pull.head.sha
        except ApiError:
            # With no comment yet, there is no newer verdict to overwrite.
            if self.existing:
                raise
            return False

    def write(self, markdown: str, blocked: str | None, run_url: str | None) -> None:
        blocks = list(dict.fromkeys(self.blocks + ([blocked] if blocked else [])))[-REMEMBERED_BLOCKS:]
        memory = f"<!-- blocked: {' '.join(blocks)} -->\n" if blocks else ""
        link = f" [The run]({run_url}) has the full summary." if run_url else ""
        body = f"{self._marker}\n{memory}\n{markdown}\n<sub>For commit {self._pull.head.sha[:7]}.{link}</sub>\n"
        if not self._edit(self.existing, body):
            self._post(body)

    def _edit(self, comments: list[Comment], body: str) -> bool:
        """False if there is nothing to edit."""
        if not comments:
            return False
        try:
            self._repository.edit_comment(comments[0].id, body)
        except ApiError as error:
            if error.status in (404, 410) and comments[0].id not in {comment.id for comment in self._find()}:
                return False
            raise
        for copy in comments[1:]:
            self._repository.delete_comment(copy.id)
        return True

    def _post(self, body: str) -> None:
        posts = 0

        def attempt() -> None:
            nonlocal posts
            if not (posts and self._edit(self._find(), body)):
                posts += 1
                self._repository.post_comment(self._pull.number, body)

        self._repository.client.retrying(attempt)
        if posts > 1:
            # A POST that timed out can land after the list was read.
            for copy in self._find()[1:]:
                self._repository.delete_comment(copy.id)

    def _find(self) -> list[Comment]:
        marked = [
            (comment.user.login.lower(), comment)
            for comment in self._repository.comments(self._pull.number)
            if comment.user and (comment.body or "").startswith(self._marker)
        ]
        if not marked:
            return []
        author = self._author({login for login, _ in marked}).lower()
        return [comment for login, comment in marked if login == author]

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
