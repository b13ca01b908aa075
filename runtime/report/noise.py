"""The unregistered figures beside a read, in words."""

from expc.schemas.verdict import Estimate


def noise_text(estimate: Estimate) -> str:
    """One short line, or nothing."""
    return ""
