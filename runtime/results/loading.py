"""An experiment's results, from its own runs or from files that are given."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from expc.runtime.analysis.data import Data
from expc.runtime.errors import ExpcError
from expc.runtime.experiment import Experiment
from expc.runtime.jobs.finished import FinishedRun, add_runs, finished_runs
from expc.runtime.results.collector import Collector
from expc.runtime.results.importing import import_results


@dataclass(frozen=True)
class Results:
    data: Data
    runs: list[FinishedRun]  # the experiment's own runs that were read
    files: list[Path]  # the files that were imported
    given: Sequence[Path]
    imported: bool

    @property
    def paths(self) -> list[Path]:
        """The files and folders that were given."""
        return list(self.given)


def load_results(
    experiment: Experiment, given: Sequence[Path] = (), *, amended: bool = False
) -> Results:
    """Records nothing: the caller notes in the ledger that results were seen.

    If this plan has been `amended`, rows of arms, seeds and levels added since are passed over.
    """
    collector = Collector(experiment.plan, skip_unregistered=amended)
    if given:
        files = import_results(collector, experiment.paths.root, given)
        return Results(collector.data(), [], files, given, imported=True)
    if experiment.plan.job is None:
        raise ExpcError("this spec has no `run`, so say where its results are: --results PATH")
    runs = finished_runs(experiment)
    add_runs(collector, runs)
    return Results(collector.data(), runs, [], given, imported=False)
