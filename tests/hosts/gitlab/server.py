"""Serves a `FakeGitLab` on loopback, as a private project: the API on one port, and downloads on another."""

import contextlib
import json
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.hosts.gitlab.fake import ACCESS_TOKEN, JOB_TOKEN
from tests.hosts.gitlab.routes import ROUTES, not_found
from tests.hosts.loopback import Answer, listening

ROOT = "/api/v4"
DOCUMENTED = {"artifacts", "latest_artifacts", "file", "commit", "merge_request", "notes"}
"""The routes that GitLab's documentation opens to the job token."""
IN_SOURCE = DOCUMENTED | {"jobs"}
"""Those that its source opens."""


@dataclass
class Request:
    pairs: list
    body: object
    download_url: str

    @property
    def query(self):
        return dict(self.pairs)


class Server:
    """A context manager. `routes` names each request's route, and `problems` has what was wrong with any."""

    def __init__(self, gitlab):
        self.gitlab = gitlab
        self.routes, self.problems = [], []
        self.faults = {}
        """An answer to give instead, by the name of a function in routes.py."""
        self.open_to_jobs = IN_SOURCE
        self.page_size = 100

    def __enter__(self):
        self._ports = contextlib.ExitStack()
        self.host = self._ports.enter_context(listening(self._api, self.problems))
        self._download_url = self._ports.enter_context(listening(self._download, self.problems))
        self.url = self.host + ROOT
        return self

    def __exit__(self, *_):
        self._ports.close()

    def _download(self, handler):
        if handler.headers["User-Agent"].startswith("flipgate"):
            assert not {"PRIVATE-TOKEN", "JOB-TOKEN"} & set(handler.headers), "a token went to the download host"
        return Answer(200, self.gitlab.zips[int(urlsplit(handler.path).path[1:])])

    def _api(self, handler):
        url = urlsplit(handler.path)
        matches = ((route, route.match(handler.command, url.path.removeprefix(ROOT))) for route in ROUTES)
        route, parts = next((route, parts) for route, parts in matches if parts is not None)
        body = handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
        request = Request(parse_qsl(url.query), json.loads(body) if body else None, self._download_url)
        assert request.query.keys() <= route.parameters, f"{route.template} has no parameter of {request.query}"
        name = route.answer.__name__
        self.routes.append(name)
        answer = self._refusal(handler.headers, name) or self.faults.get(name)
        answer = answer or route.answer(self.gitlab, request, **parts)
        if isinstance(answer, list):
            return self._page(answer, request.query, url.path)
        return answer if isinstance(answer, Answer) else Answer(200, answer)

    def _refusal(self, headers, route):
        if headers["PRIVATE-TOKEN"] == ACCESS_TOKEN:
            return None
        if headers["PRIVATE-TOKEN"] or headers["JOB-TOKEN"] != JOB_TOKEN:
            return Answer(401, {"message": "401 Unauthorized"})
        # A route that is closed to the job token ignores it, and a stranger cannot see a private project.
        return None if route in self.open_to_jobs else not_found("Project")

    def _page(self, items, query, path):
        size, page = min(int(query.get("per_page", 20)), self.page_size), int(query.get("page", 1))
        headers = {"X-Page": page, "X-Per-Page": size}
        if page * size < len(items):
            link = f'<{self.host}{path}?{urlencode(query | {"page": page + 1})}>; rel="next"'
            headers |= {"X-Next-Page": page + 1, "Link": link}
        return Answer(200, items[(page - 1) * size : page * size], headers)
