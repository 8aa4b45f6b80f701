"""What every part of one step shares."""

from collections.abc import Mapping
from functools import cached_property

from flipgate.hosts.github.client import Client, Patience
from flipgate.hosts.github.comment import StickyComment
from flipgate.hosts.github.event import Event
from flipgate.hosts.github.inputs import Inputs
from flipgate.hosts.github.repository import Repository
from flipgate.hosts.github.runner import Runner


class Job:
    """Making one reads nothing, and so cannot fail."""

    def __init__(self, environ: Mapping[str, str], patience: Patience) -> None:
        self.inputs = Inputs(environ)
        self.runner = Runner(environ, self.inputs.token)
        client = Client(environ.get("GITHUB_API_URL", ""), self.inputs.token, patience)
        self.repository = Repository(client, environ.get("GITHUB_REPOSITORY", ""))
        self.event = Event(environ, self.repository)
        self.notices: list[str] = []
        """Remarks for the reader that are no part of the verdict."""

    @property
    def can_call(self) -> bool:
        return bool(self.inputs.token and self.repository.client.root and self.repository.full_name)

    @property
    def on_pull(self) -> bool:
        """Whether there is a pull request to ask about, be it in the merge queue."""
        return self.can_call and (self.event.is_pull or self.event.in_queue)

    @cached_property
    def comment(self) -> StickyComment | None:
        """None where there is nowhere to comment. The queue's verdict must not replace the pull request's own."""
        if self.can_call and self.event.is_pull and self.event.pull:
            return StickyComment(self.repository, self.event.pull, self.inputs.slug)
        return None
