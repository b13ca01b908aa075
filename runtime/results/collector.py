"""Scatters batches of rows into one dense array for each column."""

from bisect import bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from expc.runtime import limits
from expc.runtime.analysis.array import (
    MISSING,
    NOT_FINITE,
    OBSERVED,
    UNSEEN,
    VOID,
    Flags,
    Floats,
    Mask,
)
from expc.runtime.analysis.data import Data, run_mask
from expc.runtime.errors import ExpcError
from expc.runtime.results.assembly import assemble
from expc.runtime.results.batch import Batch, Coded, Numbers, Wanted
from expc.runtime.results.cells import as_number
from expc.runtime.results.levels import BLANK, UNREGISTERED, LevelIndex
from expc.schemas.base import Level, level_text
from expc.schemas.plan import Plan

Positions = NDArray[np.integer[Any]]


@dataclass
class _Cells:
    values: Floats
    state: Flags
    origin: NDArray[np.uint32]  # the serial number of the row that filled each cell, or 0


class Collector:
    def __init__(self, plan: Plan, skip_unregistered: bool = False) -> None:
        self.plan, self.fields, self.skip_unregistered = plan, plan.fields, skip_unregistered
        self.wanted = Wanted(frozenset(plan.dimensions), frozenset(self.fields))
        self.indexes = {
            name: LevelIndex(name, each, skip_unregistered)
            for name, each in plan.dimensions.items()
        }
        self.cells: dict[str, _Cells] = {}
        self._unplanned = run_mask(plan, plan.runs).values == 0
        self._places: list[tuple[int, Callable[[int], str]]] = []  # by first serial number
        self._next_serial = 1

    def add(self, batch: Batch, fixed: Mapping[str, Level] | None = None) -> None:
        """`fixed` gives the levels that all rows have, such as those of a job's own run."""
        names = [name for name in self.fields if name in batch.fields]
        if not names or not batch.size:
            return
        first_serial = self._next_serial
        self._places.append((first_serial, batch.place))
        self._next_serial += batch.size
        positions = self._positions(batch, fixed or {})
        skipped = self._unregistered_rows(batch, positions)
        for name in names:
            self._scatter(batch, name, positions, skipped, first_serial)

    def data(self) -> Data:
        """The arrays. The collector is spent after this."""
        arrays = {}
        for name in self.fields:
            if name in self.plan.columns or name in self.cells:
                cells = self._cells(name)
                del self.cells[name]
                arrays[name] = (cells.values, cells.state)
        for _, state in arrays.values():
            state[self._unplanned] |= VOID
        return assemble(self.plan, self.indexes, arrays)

    def _positions(self, batch: Batch, fixed: Mapping[str, Level]) -> dict[str, Positions]:
        positions: dict[str, Positions] = {}
        for dim, index in self.indexes.items():
            if isinstance(field := batch.fields.get(dim), Coded):
                positions[dim] = _decode(field, index.position, batch, np.int32)
            if dim in fixed:
                own = np.broadcast_to(np.int32(index.position(fixed[dim])), batch.size)
                if dim in positions and (other := positions[dim] != own).any():
                    raise ExpcError(
                        f"{batch.place(int(other.argmax()))}: this run's `{dim}` is "
                        f"{level_text(fixed[dim])}, but the row gives another"
                    )
                positions[dim] = own
        return positions

    def _unregistered_rows(self, batch: Batch, positions: Mapping[str, Positions]) -> Mask:
        """The rows to pass over. Unless that was asked for, there are none, or it is an error."""
        dims = self.plan.run_dimensions
        rows = np.zeros(batch.size, bool)
        if self._unplanned.any() and all(dim in positions for dim in dims):
            at = tuple(np.maximum(positions[dim], BLANK) for dim in dims)
            rows = self._unplanned[at] & (np.minimum.reduce(at) != BLANK)
            if rows.any() and not self.skip_unregistered:
                row = int(rows.argmax())
                run = self._describe(dims, [positions[dim][row] for dim in dims])
                raise ExpcError(f"{batch.place(row)}: no run is registered with {run}")
        for along in positions.values() if self.skip_unregistered else ():
            rows |= along == UNREGISTERED
        return rows

    def _scatter(
        self,
        batch: Batch,
        name: str,
        positions: Mapping[str, Positions],
        skipped: Mask,
        first_serial: int,
    ) -> None:
        dims = self.fields[name]
        numbers = numbers_of(batch, name)
        numbers = Numbers(numbers.values, numbers.filled & ~skipped)
        cells = self._cells(name)
        flat = np.zeros(batch.size, np.intp)
        placed = ~skipped
        for dim, size in zip(dims, cells.values.shape, strict=True):
            at = positions.get(dim, np.broadcast_to(np.int32(BLANK), batch.size))
            if at.min() <= BLANK:
                placed &= at != BLANK
                if (lost := numbers.filled & ~placed).any():
                    lack = "is empty" if dim in positions else "is not a column of the table"
                    place = batch.place(int(lost.argmax()))
                    raise ExpcError(f"{place}: `{name}` has a value, but `{dim}` {lack}")
            flat *= size
            flat += at
        values = numbers.values
        serials = np.arange(first_serial, first_serial + batch.size, dtype=np.uint32)
        state = cells.state.reshape(-1)
        if not numbers.filled.all():
            state[flat[placed & ~numbers.filled]] &= ~UNSEEN
            rows = np.flatnonzero(numbers.filled)
            flat, values, serials = flat[rows], values[rows], serials[rows]
        # A wide table may repeat a run's one `steps` on each of that run's rows.
        may_repeat = any(dim in batch.fields and dim not in dims for dim in self.indexes)
        self._store(name, flat, values, serials, may_repeat)
        state[flat] = np.where(np.isfinite(values), OBSERVED, OBSERVED | NOT_FINITE)

    def _store(
        self, name: str, flat: Positions, values: Floats, serials: Positions, may_repeat: bool
    ) -> None:
        cells = self.cells[name]
        stored, origin = cells.values.reshape(-1), cells.origin.reshape(-1)

        def refuse_repeats(others: Positions, repeated: Mask) -> None:
            if may_repeat:
                there = stored[flat]
                repeated &= (there != values) & ~(np.isnan(there) & np.isnan(values))
            if repeated.any():
                row = int(repeated.argmax())
                at = np.unravel_index(flat[row], cells.values.shape)
                first, second = map(self._place, sorted([int(others[row]), int(serials[row])]))
                raise ExpcError(
                    f"{second}: {name}({self._describe(self.fields[name], at)}) is given again; "
                    f"it is also at {first}\nnothing is averaged: remove one of the two"
                )

        earlier = origin[flat]
        refuse_repeats(earlier, earlier != 0)
        stored[flat], origin[flat] = values, serials
        winners = origin[flat]
        refuse_repeats(winners, winners != serials)

    def _cells(self, name: str) -> _Cells:
        """The column's arrays, grown if a ragged dimension has gained levels."""
        shape = tuple(self.indexes[dim].size for dim in self.fields[name])
        old = self.cells.get(name)
        if old is not None and old.values.shape == shape:
            return old
        others = sum(each.values.size for key, each in self.cells.items() if key != name)
        if prod(shape) + others > limits.CELLS:
            raise ExpcError(f"`{name}` takes the results past the limit of {limits.CELLS:,} cells")
        new = _Cells(np.zeros(shape), np.full(shape, MISSING | UNSEEN), np.zeros(shape, np.uint32))
        if old is not None:
            part = tuple(map(slice, old.values.shape))
            new.values[part], new.state[part], new.origin[part] = old.values, old.state, old.origin
        self.cells[name] = new
        return new

    def _place(self, serial: int) -> str:
        first, place = self._places[bisect_right(self._places, serial, key=lambda p: p[0]) - 1]
        return place(serial - first)

    def _describe(self, dims: list[str], positions: Any) -> str:
        levels = [self.indexes[dim].levels[i] for dim, i in zip(dims, positions, strict=True)]
        return ", ".join(map("{}={}".format, dims, map(level_text, levels)))


def _decode(field: Coded, read: Callable[[object], Any], batch: Batch, dtype: Any) -> Any:
    """Each row's label through `read`. A wrong label is reported at the first row that has it."""
    table = np.zeros(len(field.labels), dtype)
    used = np.flatnonzero(np.bincount(field.codes, minlength=len(table)))
    for code in used.tolist():
        try:
            table[code] = read(field.labels[code])
        except ExpcError as error:
            raise ExpcError(
                f"{batch.place(int((field.codes == code).argmax()))}: {error}"
            ) from None
    return table[field.codes]


def numbers_of(batch: Batch, name: str) -> Numbers:
    field = batch.fields[name]
    if isinstance(field, Numbers):
        return field

    def read(label: object) -> tuple[float, bool]:
        try:
            number = as_number(label)
        except ValueError:
            raise ExpcError(f"`{name}` must be a number, but is `{str(label)[:60]}`") from None
        return number or 0.0, number is not None

    cells = _decode(field, read, batch, [("value", np.float64), ("filled", bool)])
    return Numbers(cells["value"], cells["filled"])
