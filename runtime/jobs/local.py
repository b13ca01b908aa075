"""Runs jobs on this machine: the smoke run, its gates, then the rest in parallel."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from expc.runtime.errors import JobError, plural
from expc.runtime.experiment import Experiment
from expc.runtime.jobs.attempt import Launch, attempt
from expc.runtime.jobs.environment import record_environment
from expc.runtime.jobs.finished import finished_runs, record_finished
from expc.runtime.jobs.inputs import InputWatch
from expc.runtime.jobs.processes import Allotment, Processes
from expc.runtime.jobs.smoke import require_smoke_passed
from expc.runtime.jobs.steps import check_runnable
from expc.runtime.jobs.store import RunFolder
from expc.runtime.jobs.wholeness import shape_of
from expc.runtime.paths import shown
from expc.schemas.ledger import Launched
from expc.schemas.plan import Run
from expc.schemas.resources import Resources
from expc.schemas.run import RunRecord

# Told of each run as it ends: the run, its record, how many have ended, and how many will.
Progress = Callable[[Run, RunRecord, int, int], None]


def unfinished(experiment: Experiment, runs: Sequence[Run]) -> list[Run]:
    done = {each.folder.run.name for each in finished_runs(experiment, runs)}
    lost = [run for run in runs if run.reused_folder and run.name not in done]
    if lost:
        raise JobError(f"the reused run {lost[0].reused_folder} is no longer there; restore it")
    return [run for run in runs if run.name not in done]


def run_here(
    experiment: Experiment,
    runs: Sequence[Run],
    resources: Resources,
    progress: Progress,
    on: str = "local",
) -> None:
    """Finish `runs`. Raises JobError once all have ended, if any failed."""
    check_runnable(experiment)
    todo = unfinished(experiment, runs)
    if not todo:
        return
    smoke = [run for run in todo if run.name == experiment.plan.smoke]
    rest = [run for run in todo if run.name != experiment.plan.smoke]
    if not smoke:
        require_smoke_passed(experiment)
    names = [experiment.folder_of(run).name for run in todo]
    experiment.record(lambda _: Launched(on=on, runs=names))
    launch = Launch(
        experiment,
        record_environment(experiment),
        shape_of(experiment.plan),
        Processes(experiment.paths.root),
        InputWatch(experiment),
    )
    try:
        if smoke:
            _run_all(launch, smoke, resources, lambda r, x, n, _: progress(r, x, n, len(todo)))
            require_smoke_passed(experiment)
        _run_all(
            launch, rest, resources, lambda r, x, n, _: progress(r, x, len(smoke) + n, len(todo))
        )
    finally:
        record_finished(experiment, finished_runs(experiment, todo))


def _run_all(launch: Launch, runs: Sequence[Run], resources: Resources, progress: Progress) -> None:
    folders = [RunFolder.of(launch.experiment, run) for run in runs]
    failures = []
    with ThreadPoolExecutor(resources.max_parallel or os.cpu_count()) as pool:
        futures = {pool.submit(attempt, launch, folder, Allotment()): folder for folder in folders}
        try:
            for ended, future in enumerate(as_completed(futures), 1):
                record = future.result()
                progress(futures[future].run, record, ended, len(runs))
                if not record.finished:
                    failures.append((futures[future], record))
        except BaseException:
            launch.processes.stop()
            pool.shutdown(cancel_futures=True)
            raise
    if failures:
        folder, record = failures[0]
        raise JobError(
            f"{plural(len(failures), 'run')} failed; run again to retry only what is unfinished\n"
            f"{folder.run.name}: {record.attempts[-1].error}\n"
            f"the end of {shown(folder.log)}:\n{folder.log_tail()}"
        )
