"""What the stand-ins for both hosts are served with."""

import contextlib
import json
import threading
import traceback
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Answer:
    status: int
    body: object = None
    headers: dict = field(default_factory=dict)


def send(handler, answer):
    is_raw = isinstance(answer.body, bytes)
    body = answer.body if is_raw else b"" if answer.body is None else json.dumps(answer.body).encode()
    handler.send_response(answer.status)
    content_type = "application/octet-stream" if is_raw else "application/json"
    for name, value in {"Content-Type": content_type, "Content-Length": len(body), **answer.headers}.items():
        handler.send_header(name, str(value))
    handler.end_headers()
    handler.wfile.write(body)


@contextlib.contextmanager
def listening(answer, problems, send=send):
    """Serve on a free port, and yield its URL. What `answer(handler)` raises goes into the list `problems`."""

    class Handler(BaseHTTPRequestHandler):
        def serve(self):
            try:
                reply = answer(self)
            except Exception:
                problems.append(traceback.format_exc())
                reply = Answer(500)
            with contextlib.suppress(ConnectionError):
                send(self, reply)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
