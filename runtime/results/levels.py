"""Turns the labels in a table into positions along one dimension."""

from collections.abc import Sequence

from expc.runtime.errors import ExpcError, did_you_mean
from expc.runtime.results.cells import as_level
from expc.schemas.base import Level, level_text
from expc.schemas.plan import Dimension

BLANK = -1
UNREGISTERED = -2


class LevelIndex:
    def __init__(self, name: str, dimension: Dimension, skip_unregistered: bool = False) -> None:
        self.name, self.dimension, self.skip_unregistered = name, dimension, skip_unregistered
        self.levels: list[Level] = list(dimension.levels or ())  # the data's, in order of arrival
        self._by_level = {as_level(level): i for i, level in enumerate(self.levels)}
        self._by_label: dict[str, int] = {}

    @property
    def size(self) -> int:
        """How long the axis must be."""
        return self.dimension.count or max(len(self.levels), 1)

    def position(self, label: object) -> int:
        """BLANK for an empty label. Raises ExpcError, without a place, for a wrong one."""
        if not isinstance(label, str):
            return self._find(label)
        if label not in self._by_label:
            self._by_label[label] = self._find(label)
        return self._by_label[label]

    def _find(self, label: object) -> int:
        level = as_level(label)
        if level is None:
            return BLANK
        if level not in self._by_level:
            if self.skip_unregistered and self.dimension.levels is not None:
                return UNREGISTERED
            self._admit(level)
            self._by_level[level] = len(self.levels)
            self.levels.append(level)
        return self._by_level[level]

    def _admit(self, level: Level) -> None:
        text = level_text(level)
        if self.dimension.levels is not None:
            raise ExpcError(
                f"`{text}` is not a registered level of `{self.name}`\n"
                + did_you_mean(text, map(level_text, self.levels))
            )
        if self.dimension.ragged and isinstance(level, str):
            raise ExpcError(f"`{self.name}` is ragged, so its levels are numbers, but not `{text}`")
        if len(self.levels) == self.dimension.count:
            raise ExpcError(
                f"`{text}` is one `{self.name}` more than the {len(self.levels):,} registered\n"
                "every run must use the same ones"
            )

    def in_order(self) -> tuple[Sequence[int], tuple[Level, ...]]:
        """Positions and levels, sorted where the data named them, so that row order is no input.

        Levels that are due but that no table named come last, under placeholder names.
        """
        order = list(range(len(self.levels)))
        if self.dimension.levels is None:
            order.sort(key=lambda i: (isinstance(self.levels[i], str), self.levels[i]))
        unnamed = range(len(order), self.size)
        levels = (*(self.levels[i] for i in order), *(f"<unnamed {i + 1}>" for i in unnamed))
        return [*order, *unnamed], levels
