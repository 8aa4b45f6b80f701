"""A command's process, and all that it started."""

import contextlib
import os
import signal
import subprocess

import psutil

MARK = "FLIPGATE_CALL"
"""A variable with another value for each call, which its processes inherit."""
_SECONDS_TO_TIDY_UP = 3


class Family:
    """`head` leads a process group. What leaves it, as under `timeout` or `setsid`, is known by descent or the mark."""

    def __init__(self, head: "subprocess.Popen[bytes]", mark: str) -> None:
        self.head = head
        self._mark = mark
        self._descendants: set[psutil.Process] = set()

    def note_descendants(self) -> None:
        """Once a process has ended, its children are no longer listed as anybody's."""
        if self.head.returncode is None:
            with contextlib.suppress(psutil.Error):
                self._descendants.update(psutil.Process(self.head.pid).children(recursive=True))

    def end(self) -> None:
        """Ask a command that still runs to stop, and then kill whatever is left of it."""
        try:
            if self.head.returncode is None:
                self.note_descendants()
                self._send(signal.SIGTERM)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self.head.wait(_SECONDS_TO_TIDY_UP)
        finally:
            self._descendants.update(filter(self._has_the_mark, psutil.process_iter()))
            self._send(signal.SIGKILL)
            self.head.wait()

    def _has_the_mark(self, process: psutil.Process) -> bool:
        with contextlib.suppress(psutil.Error, OSError):
            return process.environ().get(MARK) == self._mark
        return False

    def _send(self, stop: signal.Signals) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.head.pid, stop)
        for descendant in self._descendants:
            # psutil checks that the id has not gone to another process since.
            with contextlib.suppress(psutil.Error):
                descendant.send_signal(stop)
