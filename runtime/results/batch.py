"""Rows on their way from a file into arrays. Every reader produces these."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from expc.runtime.analysis.array import Floats, Mask


@dataclass(frozen=True)
class Coded:
    """A field whose row `i` holds `labels[codes[i]]`, so that each label is interpreted once."""

    codes: NDArray[np.integer[Any]]
    labels: Sequence[object]

    @staticmethod
    def of(cells: Sequence[object]) -> "Coded":
        return Coded(np.arange(len(cells)), cells)


@dataclass(frozen=True)
class Numbers:
    """A field that is already numbers. `filled` is false at empty cells."""

    values: Floats
    filled: Mask


@dataclass(frozen=True)
class Batch:
    size: int
    fields: Mapping[str, Coded | Numbers]  # dimensions are always Coded
    place: Callable[[int], str]  # a row's place for a message, such as `scores.csv:17`


@dataclass(frozen=True)
class Wanted:
    """The names that a reader should look for. It ignores all others."""

    dimensions: frozenset[str]
    values: frozenset[str]

    def __contains__(self, name: object) -> bool:
        return name in self.dimensions or name in self.values
