"""From what a caller passes to the experiment that it means."""

import os
from collections.abc import Iterable
from pathlib import Path

from expc.compiler.registration import standing_of
from expc.runtime.experiment import Experiment
from expc.runtime.paths import Paths

SpecPath = str | os.PathLike[str]
GivenResults = SpecPath | Iterable[SpecPath]


def open_experiment(spec: SpecPath) -> Experiment:
    """Refused unless the spec, and all that it pins, still mean what is registered."""
    return standing_of(Paths.of(spec)).experiment()


def given_results(results: GivenResults) -> list[Path]:
    return [
        Path(each) for each in ([results] if isinstance(results, str | os.PathLike) else results)
    ]
