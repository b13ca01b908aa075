"""Finds the files that hold results, and reads them into a collector."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from expc.runtime.errors import ExpcError, some
from expc.runtime.paths import shown
from expc.runtime.results.collector import Collector
from expc.runtime.results.tables import is_table, read_table
from expc.schemas.base import Level
from expc.schemas.plan import Plan, Run


def import_results(collector: Collector, root: Path, given: Sequence[Path]) -> list[Path]:
    """Read the tables and folders `given`. Returns the files that held results."""
    used: dict[Path, None] = {}
    for path in given:
        if not path.exists():
            raise ExpcError(f"{shown(path)}: no such file or folder")
        files = sorted(filter(is_table, path.rglob("*"))) if path.is_dir() else [path]
        found = [file for file in files if file.resolve() in used or _add(collector, file)]
        if not found:
            names = some([f"`{name}`" for name in collector.fields])
            raise ExpcError(f"{shown(path)}: found no table with any of the columns {names}")
        used |= dict.fromkeys(file.resolve() for file in found)
    return list(used)


def job_tables(plan: Plan, run: Run, out_dir: Path) -> list[Path]:
    """The files in a job's folder that may hold its results."""
    return sorted(filter(is_table, out_dir.glob("*")))


def add_job_tables(collector: Collector, run: Run, out_dir: Path, files: Sequence[Path]) -> None:
    """Read `files`, which `job_tables` found in `out_dir`."""
    for file in files:
        _add(collector, file, run.at)


def _add(collector: Collector, path: Path, fixed: Mapping[str, Level] | None = None) -> bool:
    held_results = False
    for batch in read_table(path, collector.wanted):
        collector.add(batch, fixed)
        held_results |= bool(batch.size and collector.wanted.values & batch.fields.keys())
    return held_results
