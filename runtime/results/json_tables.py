"""Tidy tables in JSON and JSON Lines."""

import json
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from expc.runtime.errors import ExpcError
from expc.runtime.paths import shown
from expc.runtime.results.batch import Batch, Coded, Wanted

_LINES_IN_A_BATCH = 100_000


def read_json(path: Path, wanted: Wanted) -> Iterator[Batch]:
    """A list of rows, one row, or name -> list of cells."""
    document = _parse(path.read_bytes(), path, 0)
    if isinstance(document, dict):
        document = _rows_of_columns(document, wanted, path)
    if isinstance(document, list) and any(isinstance(row, dict) for row in document):
        many = len(document) > 1
        yield _batch(document, wanted, lambda row: shown(path) + f", row {row + 1}" * many)


def read_json_lines(path: Path, wanted: Wanted) -> Iterator[Batch]:
    with path.open("rb") as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
        while chunk := list(islice(lines, _LINES_IN_A_BATCH)):
            rows = [_parse(line, path, number - 1) for number, line in chunk]
            yield _batch(rows, wanted, _line_place(path, [number for number, _ in chunk]))


def _line_place(path: Path, numbers: Sequence[int]) -> Callable[[int], str]:
    return lambda row: f"{shown(path)}:{numbers[row]}"


def _parse(content: bytes, path: Path, lines_before: int) -> Any:
    try:
        return json.loads(content, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        line = lines_before + (1 if lines_before else error.lineno)
        raise ExpcError(f"{shown(path)}:{line}: this is not valid JSON: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise ExpcError(f"{shown(path)}:{lines_before + 1}: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"`{next(key for key in keys if keys.count(key) > 1)}` is given twice")
    return mapping


def _rows_of_columns(document: dict[str, Any], wanted: Wanted, path: Path) -> list[Any]:
    columns = {name: cells for name, cells in document.items() if name in wanted}
    lengths = {len(cells) for cells in columns.values() if isinstance(cells, list)}
    if len(lengths) > 1:
        raise ExpcError(f"{shown(path)}: its lists differ in length, so they are not one table")
    return [
        {name: cells[row] if isinstance(cells, list) else cells for name, cells in columns.items()}
        for row in range(lengths.pop() if lengths else 1)
    ]


def _batch(rows: Sequence[Any], wanted: Wanted, place: Callable[[int], str]) -> Batch:
    for number, row in enumerate(rows):
        if not isinstance(row, dict):
            raise ExpcError(f"{place(number)}: a row must be an object")
    names = [name for name in set().union(*rows) if name in wanted]
    fields = {name: Coded.of([row.get(name) for row in rows]) for name in names}
    return Batch(len(rows), fields, place)
