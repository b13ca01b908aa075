"""Tidy tables, by file suffix."""

from collections.abc import Iterator
from pathlib import Path

from expc.runtime.errors import ExpcError
from expc.runtime.paths import shown
from expc.runtime.results.batch import Batch, Wanted
from expc.runtime.results.json_tables import read_json, read_json_lines

SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet")


def is_table(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and path.is_file()


def read_table(path: Path, wanted: Wanted) -> Iterator[Batch]:
    suffix = path.suffix.lower()
    if suffix == ".json":
        return read_json(path, wanted)
    if suffix in (".jsonl", ".ndjson"):
        return read_json_lines(path, wanted)
    if suffix not in SUFFIXES:
        raise ExpcError(f"{shown(path)}: a table's name must end in one of {', '.join(SUFFIXES)}")
    # Importing Arrow takes longer than judging a small experiment.
    from expc.runtime.results.arrow_tables import read_delimited, read_parquet

    if suffix == ".parquet":
        return read_parquet(path, wanted)
    return read_delimited(path, wanted, "\t" if suffix == ".tsv" else ",")
