"""One run's folder: its record, log, lock and outputs."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from expc.runtime.errors import RegistrationError
from expc.runtime.experiment import Experiment
from expc.runtime.hashing import hash_document, hash_file
from expc.runtime.paths import shown
from expc.runtime.stored import read_record, write_record
from expc.schemas.plan import Run
from expc.schemas.run import RunRecord


@dataclass(frozen=True)
class RunFolder:
    run: Run
    path: Path

    @staticmethod
    def of(experiment: Experiment, run: Run) -> "RunFolder":
        return RunFolder(run, experiment.folder_of(run))

    @property
    def out_dir(self) -> Path:
        return self.path / "out"

    @property
    def out(self) -> Path:
        return self.out_dir / "results.json"

    @property
    def log(self) -> Path:
        return self.path / "log.txt"

    def read(self) -> RunRecord:
        record = read_record(self.path / "run.json", RunRecord, "run record")
        if record is None:
            return RunRecord(key=self.run.key or "")
        if record.key != self.run.key:
            raise RegistrationError(
                f"{shown(self.path)} holds a run of another command, parameters or inputs\n"
                "move that folder away, and run again"
            )
        return record

    def write(self, record: RunRecord, *, durable: bool = True) -> None:
        write_record(self.path / "run.json", record, durable=durable)

    def altered(self, tables: dict[str, str]) -> list[Path]:
        """Those of these tables that are gone or no longer have their hash."""
        files = {self.out_dir / name: digest for name, digest in tables.items()}
        return [f for f, digest in files.items() if not f.is_file() or hash_file(f) != digest]

    def log_tail(self, lines: int = 15) -> str:
        if not self.log.exists():
            return ""
        with self.log.open("rb") as file:
            file.seek(max(0, self.log.stat().st_size - 8000))
            return "\n".join(file.read().decode(errors="replace").splitlines()[-lines:])

    @contextmanager
    def held(self) -> Iterator[IO[bytes]]:
        """The run's lock, once no other process has it.

        A job inherits the lock, so one that outlives a killed expc is not started a second time.
        """
        self.path.mkdir(parents=True, exist_ok=True)
        with (self.path / "lock").open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield file
            fcntl.flock(file, fcntl.LOCK_UN)  # even if the job left a daemon behind

    @property
    def is_running(self) -> bool:
        try:
            with (self.path / "lock").open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except FileNotFoundError:
            return False
        except BlockingIOError:
            return True
        return False


def digest_of(record: RunRecord) -> str:
    """One hash for all of a finished run's tables."""
    return hash_document(record.tables)
