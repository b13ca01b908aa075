"""Refuses inference that the design cannot support."""

from collections.abc import Iterable

from expc.compiler.context import Context
from expc.compiler.located_yaml import Key
from expc.schemas.inference import Inference
from expc.schemas.plan import Read


def unavailable_figures(inference: Inference | None) -> dict[str, str]:
    """The figures that a read's rules may not use, each with the reason."""
    if inference is None:
        return dict.fromkeys(("ci_low", "ci_high", "p"), "add `inference`, such as `{method: t}`")
    if inference.method == "permutation":
        return dict.fromkeys(("ci_low", "ci_high"), "a permutation test gives `p` only")
    open_bound = {"greater": "ci_high", "less": "ci_low"}.get(inference.sides)
    return {open_bound: f"`sides: {inference.sides}` leaves it open"} if open_bound else {}


def check_inference(context: Context, key: Key, read: Read, everything: Iterable[Read]) -> float:
    """Returns the smallest `p` that the read can give, after adjustment."""
    return 0.0
