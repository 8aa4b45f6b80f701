"""A real Gitea server on loopback: a server that we did not write, which takes the same calls for comments."""

import base64
import contextlib
import json
import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import requests

from flipgate.hosts.github.entry import main

REPOSITORY = "example/app"
BOT = "ci-bot"
SETTINGS = """\
RUN_USER = {user}
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[picture]
DISABLE_GRAVATAR = true
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
"""


class Gitea:
    def __init__(self, url, token):
        self.url, self._token = url, token

    def call(self, method, path, **body):
        headers = {"Authorization": f"Bearer {self._token}"}
        response = requests.request(method, f"{self.url}/api/v1{path}", json=body or None, headers=headers, timeout=60)
        response.raise_for_status()
        return response.json()

    def open_pull(self, files):
        """A pull request into a main that has `files`."""
        self.call("POST", "/orgs", username="example")
        self.call("POST", "/orgs/example/repos", name="app", auto_init=True, default_branch="main")
        self._commit(files)
        self._commit({"prompt.txt": "Be brief.\n"}, new_branch="shorter-prompt")
        title = "Shorten the system prompt"
        return self.call("POST", f"/repos/{REPOSITORY}/pulls", base="main", head="shorter-prompt", title=title)

    def comments(self, pull):
        return self.call("GET", f"/repos/{REPOSITORY}/issues/{pull['number']}/comments")

    def run_action(self, pull, workspace, **inputs):
        event = workspace / "event.json"
        event.write_text(json.dumps({"pull_request": pull, "repository": pull["base"]["repo"]}))
        environ = {
            "GITHUB_API_URL": f"{self.url}/api/v1",
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_EVENT_NAME": "pull_request",
            "GITHUB_EVENT_PATH": str(event),
            "GITHUB_SHA": pull["head"]["sha"],
            "GITHUB_WORKSPACE": str(workspace),
            "INPUT_GITHUB-TOKEN": self._token,
        }
        return main(environ | {f"INPUT_{name.upper()}": value for name, value in inputs.items()})

    def _commit(self, files, **options):
        changes = [
            {"operation": "create", "path": path, "content": base64.b64encode(text.encode()).decode()}
            for path, text in files.items()
        ]
        self.call("POST", f"/repos/{REPOSITORY}/contents", files=changes, branch="main", **options)


@contextlib.contextmanager
def serve():
    with tempfile.TemporaryDirectory() as folder:
        # Gitea refuses to run as root.
        account = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        settings = Path(folder, "app.ini")
        settings.write_text(SETTINGS.format(user=account.pw_name, folder=folder, port=port))
        options = {"cwd": folder, "env": {"HOME": folder, "USER": account.pw_name, "PATH": os.defpath}}
        if os.geteuid() == 0:
            options |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
            for path in (folder, settings):
                os.chown(path, account.pw_uid, account.pw_gid)
        gitea = [shutil.which("gitea"), "--config", str(settings), "--work-path", folder]

        def admin(*arguments):
            return subprocess.run([*gitea, *arguments], check=True, capture_output=True, text=True, **options).stdout

        admin("migrate")
        credentials = [f"--password={secrets.token_hex()}", "--must-change-password=false"]
        admin("admin", "user", "create", "--admin", f"--username={BOT}", "--email=bot@example.com", *credentials)
        token = admin("admin", "user", "generate-access-token", f"--username={BOT}", "--scopes=all", "--raw").split()[
            -1
        ]
        with subprocess.Popen([*gitea, "web"], stdout=subprocess.DEVNULL, **options) as process:
            try:
                _wait_for(port, process)
                yield Gitea(f"http://127.0.0.1:{port}", token)
            finally:
                process.kill()


def _wait_for(port, process):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.2)
    raise RuntimeError("Gitea did not start")
