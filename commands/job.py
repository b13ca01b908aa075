"""`expc job`: what a generated job script calls. It works from the ledger, not from the spec."""

from expc.commands.opening import SpecPath
from expc.runtime.errors import RegistrationError
from expc.runtime.experiment import Experiment
from expc.runtime.hashing import short
from expc.runtime.jobs.local import Progress, run_here
from expc.runtime.paths import Paths
from expc.schemas.resources import Resources


def job(spec: SpecPath, name: str, key: str, progress: Progress) -> None:
    experiment = Experiment.open(Paths.of(spec))
    runs = [run for run in experiment.plan.runs if (run.name, short(run.key or "")) == (name, key)]
    if not runs:
        raise RegistrationError(f"the plan no longer has this {name}\nrun `expc compile` again")
    if changed := experiment.changed_inputs():
        raise RegistrationError(f"the pinned input {changed[0]} is not what was registered")
    run_here(experiment, runs, Resources(), progress, on="script")
