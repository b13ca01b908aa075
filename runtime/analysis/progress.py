"""Progress on stderr, once work has turned out to be long."""

import sys
from collections.abc import Iterator, Sequence
from time import monotonic
from typing import TypeVar

Step = TypeVar("Step")
QUIET_SECONDS = 2.0
_LOG_SECONDS = 10.0  # between lines, where they cannot be overwritten


def tracked(steps: Sequence[Step], what: str) -> Iterator[Step]:
    terminal, due, shown = sys.stderr.isatty(), monotonic() + QUIET_SECONDS, False
    for done, step in enumerate(steps):
        if monotonic() >= due:
            line = f"{what}: {done / len(steps):.0%}"
            sys.stderr.write(f"\r{line}\x1b[K" if terminal else f"{line}\n")
            sys.stderr.flush()
            due, shown = monotonic() + (0.2 if terminal else _LOG_SECONDS), True
        yield step
    if shown and terminal:
        sys.stderr.write("\r\x1b[K")


def chunks(count: int, cells_each: int, what: str, most_cells: int = 2**18) -> Iterator[slice]:
    """`count` things in slices of bounded memory. The default stays in the processor's cache."""
    size = max(1, most_cells // max(cells_each, 1))
    for start in tracked(range(0, count, size), what):
        yield slice(start, min(start + size, count))
