"""Intervals and p-values."""

from collections.abc import Mapping

from expc.runtime.analysis.array import Array
from expc.runtime.analysis.blame import Cause
from expc.runtime.analysis.estimates import Estimates
from expc.schemas.plan import Plan


def infer(
    plan: Plan, estimates: Mapping[str, Estimates]
) -> dict[str, tuple[dict[str, Array], list[Cause]]]:
    """For each read or check with `inference`: `ci_low`, `ci_high` and `p`, and any refusal."""
    if any(each.read.inference for each in estimates.values()):
        raise NotImplementedError
    return {}
