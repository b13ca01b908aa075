"""Arrow's columns as the fields of a batch."""

from typing import Any

import numpy as np
import pyarrow as pa

from expc.runtime.results.batch import WHOLE_NUMBERS, Coded, Numbers


class Vocabulary:
    """Gives a column's labels the same codes in every block, so that each is interpreted once."""

    def __init__(self) -> None:
        self.labels: list[object] = []
        self._known: Any = None

    def coded(self, column: Any) -> Coded:
        if pa.types.is_dictionary(column.type):
            if not column.null_count:
                labels = self.coded(column.dictionary)
                return labels.take(_view(column.indices, str(column.indices.type)))
            column = column.dictionary_decode()
        if pa.types.is_integer(column.type) and not column.null_count and len(column):
            numbers = _view(column, str(column.type))
            if int(numbers.min()) in WHOLE_NUMBERS and int(numbers.max()) in WHOLE_NUMBERS:
                return Coded(numbers.astype(np.intp, copy=False), WHOLE_NUMBERS)
        if pa.types.is_nested(column.type) or pa.types.is_null(column.type) or not len(column):
            return Coded.of(column.to_pylist())
        if self._known is None or self._known.type != column.type:
            self.labels, self._known = [], column[:0]
        encoded = pa.chunked_array([self._known, column]).dictionary_encode("encode").chunks[-1]
        self._known = encoded.dictionary
        new = self._known[len(self.labels) :]
        if pa.types.is_float32(new.type) or pa.types.is_binary(new.type):
            new = new.cast(pa.string())  # so that float32's 0.08 is the level 0.08
        self.labels += new.to_pylist()
        return Coded(_view(encoded.indices, np.int32), self.labels)


def values_of(column: Any) -> Coded | Numbers:
    kind = column.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        numbers = column if kind == pa.float64() else column.cast(pa.float64(), safe=False)
        return Numbers(_view(numbers, np.float64), _filled(numbers))
    return Vocabulary().coded(column)  # `true`, `N/A`, or a mistake, to be named with its row


def _view(column: Any, dtype: Any) -> Any:
    """A column's own buffer. Arrow's `to_numpy` would import pandas, which is slow."""
    return np.frombuffer(column.buffers()[1] or b"", dtype, column.offset + len(column))[
        column.offset :
    ]


def _filled(column: Any) -> Any:
    if not column.null_count:
        return np.ones(len(column), bool)
    return _view(column.is_valid().cast(pa.uint8()), bool)
