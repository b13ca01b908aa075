"""Checks `results.sources`."""

from collections.abc import Mapping

from expc.compiler.context import Context
from expc.schemas.plan import Measure
from expc.schemas.sources import Source


def check_sources(context: Context, measures: Mapping[str, Measure]) -> list[Source]:
    return context.spec.results.sources if context.spec.results else []
