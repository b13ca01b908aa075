"""Starts the steps of jobs, and stops them."""

import os
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from expc.runtime.jobs.environment import job_path

INTERRUPTED = "interrupted"


@dataclass(frozen=True)
class Allotment:
    """What one job may use."""

    variables: Mapping[str, str] = field(default_factory=dict)
    gpus: int = 0
    seconds: float | None = None


class Processes:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._variables = dict(os.environ) | {"PATH": job_path(), "PYTHONUNBUFFERED": "1"}
        self._live: set[subprocess.Popen[bytes]] = set()
        self._guard = threading.Lock()
        self.stopping = False

    def run(
        self,
        command: list[str],
        log: IO[bytes],
        lock: IO[bytes],
        allotment: Allotment,
        deadline: float | None,
    ) -> str | None:
        """Returns why the step failed, if it did."""
        log.write(f"$ {shlex.join(command)}\n".encode())
        with self._guard:
            if self.stopping:
                return INTERRUPTED
            try:
                process = subprocess.Popen(
                    command,
                    cwd=self._root,
                    env=self._variables | dict(allotment.variables),
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[lock.fileno()],
                    process_group=0,
                )
            except OSError as error:
                return f"could not start `{command[0]}`: {error.strerror}"
            self._live.add(process)
        try:
            code = process.wait(None if deadline is None else max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            _signal(process, signal.SIGKILL)
            process.wait()
            return "ran out of time"
        finally:
            self._live.discard(process)
        if self.stopping:  # a job that exits 0 when told to stop has not finished
            return INTERRUPTED
        if code < 0:
            return f"killed by signal {-code} ({signal.strsignal(-code)})"
        return f"exited with status {code}" if code else None

    def stop(self) -> None:
        with self._guard:
            self.stopping = True
        for process in list(self._live):
            _signal(process, signal.SIGTERM)


def _signal(process: subprocess.Popen[bytes], number: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, number)
