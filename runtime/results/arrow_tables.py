"""Tidy tables that Arrow reads: CSV, TSV and Parquet. Each is streamed, a block at a time."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from expc.runtime.errors import ExpcError
from expc.runtime.paths import shown
from expc.runtime.results.batch import Batch, Coded, Numbers, Wanted

_BLOCK_BYTES = 8 << 20
_BLOCK_ROWS = 500_000


def read_delimited(path: Path, wanted: Wanted, delimiter: str) -> Iterator[Batch]:
    import pyarrow.csv as arrow_csv

    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            names = _wanted_names(next(csv.reader(file, delimiter=delimiter), []), wanted, path)
        if not names:
            return
        labels = pa.dictionary(pa.int32(), pa.string())
        blocks = arrow_csv.open_csv(
            path,
            arrow_csv.ReadOptions(block_size=_BLOCK_BYTES),
            arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
            arrow_csv.ConvertOptions(
                include_columns=names,
                column_types={n: labels if n in wanted.dimensions else pa.string() for n in names},
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        yield from _batches(blocks, wanted, lambda row: f"{shown(path)}:{row + 2}")
    except (pa.ArrowException, UnicodeError, csv.Error) as error:
        raise ExpcError(f"{shown(path)}: this is not a whole table: {error}") from None


def read_parquet(path: Path, wanted: Wanted) -> Iterator[Batch]:
    import pyarrow.parquet as parquet

    try:
        names = _wanted_names(parquet.read_schema(path).names, wanted, path)
        file = parquet.ParquetFile(path, read_dictionary=wanted.dimensions.intersection(names))
        blocks = file.iter_batches(_BLOCK_ROWS, columns=names)
        yield from _batches(blocks, wanted, lambda row: f"{shown(path)}, row {row + 1}")
    except (pa.ArrowException, OSError) as error:
        raise ExpcError(f"{shown(path)}: this is not a whole Parquet file: {error}") from None


def _wanted_names(header: Sequence[str], wanted: Wanted, path: Path) -> list[str]:
    names = [name for name in header if name in wanted]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ExpcError(f"{shown(path)}: two columns are called `{repeated[0]}`")
    return names


def _batches(blocks: Iterable[Any], wanted: Wanted, place: Callable[[int], str]) -> Iterator[Batch]:
    start = 0
    for block in blocks:
        fields = {
            name: _coded(column) if name in wanted.dimensions else _numbers(column)
            for name, column in zip(block.schema.names, block.columns, strict=True)
        }
        yield Batch(block.num_rows, fields, _offset(place, start))
        start += block.num_rows


def _offset(place: Callable[[int], str], start: int) -> Callable[[int], str]:
    return lambda row: place(start + row)


def _view(column: Any, dtype: Any) -> Any:
    """A column's own buffer. Arrow's `to_numpy` would import pandas, which is slow."""
    return np.frombuffer(column.buffers()[1], dtype)[column.offset : column.offset + len(column)]


def _filled(column: Any) -> Any:
    if not column.null_count:
        return np.ones(len(column), bool)
    return _view(column.is_valid().cast(pa.uint8()), bool)


def _coded(column: Any) -> Coded:
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode()
    labels = column.dictionary
    if pa.types.is_float32(labels.type):
        labels = labels.cast(pa.string())  # so that float32's 0.08 is the level 0.08
    if column.null_count == len(column):
        return Coded(np.zeros(len(column), np.int32), [None])
    codes = _view(column.indices, str(column.indices.type))
    if column.null_count:
        codes = np.where(_filled(column), codes, np.int64(len(labels)))
    return Coded(codes, [*labels.to_pylist(), None])


def _numbers(column: Any) -> Coded | Numbers:
    try:
        numbers = column.cast(pa.float64(), safe=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return _coded(column)  # `true`, `N/A`, or a mistake, to be named with its row
    return Numbers(_view(numbers, np.float64), _filled(numbers))
