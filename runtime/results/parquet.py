"""Parquet, a block of rows at a time."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as parquet

from expc.runtime.errors import ExpcError
from expc.runtime.paths import shown
from expc.runtime.results.arrow_columns import Vocabulary, values_of
from expc.runtime.results.batch import Batch, offset
from expc.runtime.results.headers import Wanted

BLOCK_ROWS = 1 << 18


def read_parquet(path: Path, wanted: Wanted) -> Iterator[Batch]:
    name = shown(path)
    try:
        header = parquet.read_schema(path).names
        columns = {field: header[i] for field, i in wanted.columns(header, name).items()}
        if not wanted.is_in(columns):
            return
        labels = {field: Vocabulary() for field in columns if field not in wanted.values}
        file = parquet.ParquetFile(
            path, read_dictionary=[columns[field] for field in labels], pre_buffer=False
        )
        blocks = file.iter_batches(BLOCK_ROWS, columns=list(dict.fromkeys(columns.values())))
        start = 0
        with ThreadPoolExecutor(1) as pool:
            reading = pool.submit(next, blocks, None)
            while (block := reading.result()) is not None:
                reading = pool.submit(next, blocks, None)
                fields = {
                    field: (labels[field].coded if field in labels else values_of)(block[column])
                    for field, column in columns.items()
                }
                yield Batch(len(block), fields, offset(lambda row: f"{name}, row {row}", start + 1))
                start += len(block)
    except (pa.ArrowException, OSError, ValueError, LookupError, OverflowError) as error:
        raise ExpcError(f"{name}: this is not a whole Parquet file: {error}") from None
