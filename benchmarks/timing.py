"""What the benchmarks share: timing a process, and printing a table."""

import compileall
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
EXPC = str(Path(sys.executable).with_name("expc"))

# A child starts with its parent's peak memory on record, so a small process starts each one.
_MEASURER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - start, usage.ru_maxrss, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    output: str


def timed(command: Sequence[object], folder: Path) -> Timing:
    """Wall time and peak memory of one process, which must succeed."""
    with tempfile.NamedTemporaryFile("r") as figures:
        measurer = [sys.executable, "-S", "-c", _MEASURER, figures.name]
        done = subprocess.run(
            [*measurer, *map(str, command)], cwd=folder, capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
        seconds, peak = map(float, figures.read().split())
    return Timing(seconds, peak / (1e6 if sys.platform == "darwin" else 1e3), done.stdout)


def side_by_side(contenders: Sequence[Callable[[], Timing]], repeats: int) -> list[Timing]:
    """Each one's median. They take turns, so that a busy moment falls on all alike."""
    rounds = [[contender() for contender in contenders] for _ in range(repeats)]
    return [
        Timing(
            statistics.median(each.seconds for each in timings),
            statistics.median(each.megabytes for each in timings),
            timings[-1].output,
        )
        for timings in zip(*rounds, strict=True)
    ]


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, a row at a time."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def compile_bytecode() -> None:
    """pip does this when it installs a package, so the alternatives have it already."""
    for package in ("api", "commands", "compiler", "runtime", "schemas", "templates"):
        compileall.compile_dir(REPOSITORY / package, quiet=1)
