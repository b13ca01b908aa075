"""The BCa bootstrap (Efron, 1987), widened for small samples.

Plain BCa covers about 90% at ten units. As in Hesterberg's expanded interval (2015), its normal
quantile is replaced by Student's, times the factor by which resampling understates a spread.
"""

from dataclasses import dataclass, replace

import numpy as np

from expc.runtime.analysis.array import Floats
from expc.runtime.analysis.progress import chunks
from expc.runtime.analysis.resampling import Random, Resampler
from expc.runtime.analysis.statistics import equal
from expc.runtime.analysis.t_test import satterthwaite
from expc.runtime.analysis.tails import Tails

_JACKKNIFE_GROUPS = 200  # more units than this are left out in groups
_TINY = 1e-300


@dataclass(frozen=True)
class _Scale:
    """Turns a one-sided p into a share of the draws, and back. One value for each member."""

    bias: Floats
    acceleration: Floats
    widening: Floats
    freedom: Floats

    def share(self, tail: float) -> Floats:
        from scipy.special import ndtr, stdtrit

        z = self.bias + self.widening * stdtrit(self.freedom, tail)
        return np.asarray(ndtr(self.bias + z / np.maximum(1 - self.acceleration * z, _TINY)))

    def tail(self, share: Floats) -> Floats:
        from scipy.special import ndtri, stdtr

        w = ndtri(share) - self.bias
        z = w / np.maximum(1 + self.acceleration * w, _TINY) - self.bias
        return np.asarray(stdtr(self.freedom, z / self.widening))


def bootstrap(resampler: Resampler, random: Random, count: int, tail: float) -> Tails:
    """The p-values invert the interval: p is below its level just when the interval omits zero."""
    from scipy.special import ndtri

    observed = resampler.observed()
    draws = np.empty((len(observed), count))
    for chunk in chunks(count, resampler.cells, "bootstrap"):
        draws[:, chunk] = resampler.drawn(random, chunk.stop - chunk.start)
    draws.sort(axis=-1)
    # A draw with no value, such as a ratio over zero, counts against the claim on either side.
    lost = np.isnan(draws).sum(axis=-1)
    at_most, at_least = _counts_around(draws, observed)
    bias = ndtri(0.5 + (at_most - at_least) / (2 * (count - lost)))
    lower = _Scale(bias, *_jackknife(resampler))
    upper = replace(lower, bias=-lower.bias, acceleration=-lower.acceleration)

    def bound(scale: _Scale, from_top: bool) -> Floats:
        beyond = np.clip(np.ceil(np.nan_to_num(scale.share(tail)) * (count + 1)) - 2, 0, count - 1)
        rank = beyond.astype(np.intp) - lost
        index = np.where(rank < 0, 0, count - 1 - lost - rank if from_top else rank)
        return np.where(rank < 0, np.nan, draws[np.arange(len(draws)), index])

    low, high = bound(lower, from_top=False), bound(upper, from_top=True)
    greater, less = (
        scale.tail(np.minimum(against + lost + 1, count) / (count + 1))
        for scale, against in zip((lower, upper), _counts_around(draws, 0 * observed), strict=True)
    )
    failed = ~np.isfinite(bias) | equal(low, high)
    return Tails(*(np.where(failed, np.nan, each) for each in (greater, less, low, high)))


def _counts_around(draws: Floats, value: Floats) -> tuple[Floats, Floats]:
    """How many draws are at most `value`, and how many at least, ties being in both."""
    slack = np.maximum(1e-9 * np.abs(value), 1e-12)
    at_most = np.sum(draws <= (value + slack)[:, None], axis=-1)
    return at_most, np.sum(draws >= (value - slack)[:, None], axis=-1)


def _jackknife(resampler: Resampler) -> tuple[Floats, Floats, Floats]:
    """The acceleration, the widening and the degrees of freedom."""
    sizes, variances, skews = resampler.sizes, [], []
    for pool, size in enumerate(sizes):
        groups = min(size, _JACKKNIFE_GROUPS)
        effects = np.array(
            [resampler.without(pool, np.arange(i, size, groups)) for i in range(groups)]
        )
        influence = np.nan_to_num((effects.mean(axis=0) - effects) * (groups - 1) / groups)
        variances.append(np.sum(influence**2, axis=0))
        skews.append(np.sum(influence**3, axis=0))
    total = np.sum(variances, axis=0)
    unbiased = [variance * n / (n - 1) for variance, n in zip(variances, sizes, strict=True)]
    # Leaving one unit out need not move a median at all. Then the smallest pool decides.
    moved, n = total > 0, min(sizes)
    return (
        np.where(moved, np.sum(skews, axis=0) / (6 * total**1.5), 0),
        np.sqrt(np.where(moved, np.sum(unbiased, axis=0) / total, n / (n - 1))),
        np.where(moved, satterthwaite(unbiased, sizes), n - 1),
    )
