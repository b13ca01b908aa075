"""What every method of inference gives, and how p-values are adjusted for a family."""

from dataclasses import dataclass

import numpy as np

from expc.runtime.analysis.array import Floats


@dataclass(frozen=True)
class Tails:
    """One value for each member. NaN where the method has no answer."""

    greater: Floats  # the one-sided p for an effect above zero
    less: Floats
    low: Floats | None = None
    high: Floats | None = None

    def figures(self, sides: str) -> dict[str, Floats]:
        """The figures that a read with these `sides` has."""
        two = np.minimum(1, 2 * np.minimum(self.greater, self.less))
        figures = {
            "two": {"p": two, "ci_low": self.low, "ci_high": self.high},
            "greater": {"p": self.greater, "ci_low": self.low},
            "less": {"p": self.less, "ci_high": self.high},
        }[sides]
        return {name: values for name, values in figures.items() if values is not None}


def adjusted(p: Floats, method: str) -> Floats:
    """`p` is (..., family). One that is NaN stays so, and counts as 1 for the others."""
    size = p.shape[-1]
    order = np.argsort(p, axis=-1)
    ordered = np.take_along_axis(np.nan_to_num(p, nan=1.0), order, axis=-1)
    rank = np.arange(1, size + 1)
    if method == "holm":
        ordered = np.maximum.accumulate(ordered * (size + 1 - rank), axis=-1)
    elif method == "bh":
        ordered = np.minimum.accumulate((ordered * size / rank)[..., ::-1], axis=-1)[..., ::-1]
    else:
        ordered = ordered * size
    result = np.empty_like(p)
    np.put_along_axis(result, order, np.minimum(ordered, 1), axis=-1)
    return np.where(np.isnan(p), np.nan, result)
