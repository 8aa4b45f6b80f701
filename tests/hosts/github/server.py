"""Serves a `FakeGitHub` on loopback: the API on one port, and artifact downloads on another."""

import contextlib
import json
import threading
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from tests.hosts.github.fake import REPO, TOKEN
from tests.hosts.github.routes import FORBIDDEN, NOT_FOUND, ROUTES, Listing
from tests.hosts.loopback import Answer, listening, send

HANG = "hang"
TRICKLE = "trickle"
CUT = "cut"


@dataclass
class Request:
    route: str
    method: str
    path: str
    query: dict
    headers: object
    body: object
    filters: bool
    download_url: str


@dataclass
class Fault:
    answer: object
    """An Answer, HANG, TRICKLE or CUT."""
    times: float
    done_anyway: bool


class Server:
    """A context manager. `calls` has every request, and `problems` what was wrong with any of them."""

    def __init__(self, github, openapi=None, root=""):
        self.github, self.openapi, self.root = github, openapi, root
        self.calls, self.problems, self._faults = [], [], {}
        self.page_size = 100
        self.filters = True
        self.link_host = None
        self._closing = threading.Event()

    def __enter__(self):
        self._ports = contextlib.ExitStack()
        self.host = self._ports.enter_context(listening(self._api, self.problems, self._send))
        self.download_url = self._ports.enter_context(listening(self._blob, self.problems, self._send))
        self.url = self.host + self.root
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._ports.close()

    def fail(self, route, answer, times=float("inf"), done_anyway=False):
        """`route` is a function's name in routes.py, or `blob` for the download host."""
        self._faults[route] = Fault(answer, times, done_anyway)

    @property
    def routes(self):
        return [call.route for call in self.calls]

    def _record(self, handler, route):
        url = urlsplit(handler.path)
        body = handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
        query, document = dict(parse_qsl(url.query)), json.loads(body) if body else None
        request = Request(
            route, handler.command, url.path, query, handler.headers, document, self.filters, self.download_url
        )
        self.calls.append(request)
        return request

    def _faulty(self, route, answer):
        fault = self._faults.get(route)
        if fault is None or fault.times <= 0:
            return answer()
        fault.times -= 1
        if fault.done_anyway:
            answer()
        return fault.answer

    def _blob(self, handler):
        request = self._record(handler, "blob")
        assert "Authorization" not in request.headers, "the token went to the download host"
        blob = self.github.blobs[int(request.path.rpartition("/")[2])]
        return self._faulty("blob", lambda: blob if isinstance(blob, Answer) else Answer(200, blob))

    def _api(self, handler):
        path = unquote(urlsplit(handler.path).path)
        if path.startswith("/blob/"):
            return self._blob(handler)
        graphql = self.root.removesuffix("/v3") + "/graphql"
        assert path.startswith(self.root) or path == graphql, path
        path = "/graphql" if path == graphql else path.removeprefix(self.root)
        path = path.replace(f"/repositories/{REPO['id']}/", f"/repos/{REPO['full_name']}/", 1)
        route, match = next((route, match) for route in ROUTES if (match := route.match(handler.command, path)))
        request = self._record(handler, route.name)
        assert request.headers["X-GitHub-Api-Version"] == "2022-11-28"
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return Answer(401, {"message": "Bad credentials"})
        arguments = {key: value for key, value in match.groupdict().items() if key not in ("owner", "repo")}
        return self._faulty(route.name, lambda: self._answer(route, request, path, arguments))

    def _answer(self, route, request, path, arguments):
        if route.scope not in (None, "metadata", *self.github.scopes):
            return NOT_FOUND if route.scope == "contents" else FORBIDDEN
        try:
            answer = route.answer(self.github, request, **arguments)
        except KeyError:
            return NOT_FOUND
        if isinstance(answer, Listing):
            answer = self._page(answer, request, path)
        elif not isinstance(answer, Answer):
            answer = Answer(200, answer)
        if self.openapi and route.name != "viewer":
            answer = Answer(answer.status, self.openapi.check(route, request, answer), answer.headers)
        return answer

    def _page(self, listing, request, path):
        size, page = min(int(request.query.get("per_page", 30)), self.page_size), int(request.query.get("page", 1))
        items, headers = listing.items[(page - 1) * size : page * size], {}
        if page * size < len(listing.items):
            by_id = path.replace(f"/repos/{REPO['full_name']}/", f"/repositories/{REPO['id']}/", 1)
            query = urlencode(request.query | {"page": page + 1})
            headers["Link"] = f'<{self.link_host or self.url}{by_id}?{query}>; rel="next"'
        body = {"total_count": len(listing.items), listing.wrapper: items} if listing.wrapper else items
        return Answer(200, body, headers)

    def _send(self, handler, answer):
        if answer == HANG:
            self._closing.wait(60)
            return
        if answer in (TRICKLE, CUT):
            handler.send_response(200)
            handler.send_header("Content-Length", "100000")
            handler.end_headers()
            handler.wfile.write(b"{")
            while answer == TRICKLE and not self._closing.wait(0.01):
                handler.wfile.write(b" ")
            return
        send(handler, answer)
