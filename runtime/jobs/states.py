"""The state of each run."""

from expc.runtime.experiment import Experiment
from expc.runtime.jobs.attempt import counts
from expc.runtime.jobs.store import RunFolder
from expc.runtime.jobs.wholeness import shape_of
from expc.schemas.plan import Run
from expc.schemas.status import RunStatus, State, Status


def status_of(experiment: Experiment) -> Status:
    plan, shape = experiment.plan, shape_of(experiment.plan)
    runs = plan.runs if plan.job else []
    current = {experiment.folder_of(run).name for run in runs}
    return Status(
        id=plan.id,
        registration=experiment.registration,
        seen=experiment.ledger.first_sight is not None,
        runs=[_run_status(experiment, run, shape) for run in runs],
        set_aside=sorted({path.name for path in experiment.results.glob("runs/*")} - current),
    )


def _run_status(experiment: Experiment, run: Run, shape: str) -> RunStatus:
    folder = RunFolder.of(experiment, run)
    record = folder.read()
    last = record.attempts[-1] if record.attempts else None
    state: State
    if counts(experiment, folder, record, shape):
        state = "reused" if run.reused_folder else "done"
    elif last is None:
        state = "pending"
    elif folder.is_running:
        state = "running"
    else:
        state = "failed" if last.error or record.finished else "interrupted"
    outgrown = "its table is not whole by the plan as amended" if state == "failed" else None
    return RunStatus(
        name=run.name,
        at=run.at,
        state=state,
        attempts=len(record.attempts),
        seconds=last and last.wall_seconds,
        error=(last and last.error) or outgrown,
        folder=experiment.paths.relative(folder.path),
    )
