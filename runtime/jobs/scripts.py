"""The scripts in `generated/<id>/jobs/`. They hold no absolute path, time or resource."""

import shlex

from expc.runtime.experiment import Experiment
from expc.runtime.hashing import short
from expc.templates import render


def job_scripts(experiment: Experiment) -> dict[str, str]:
    """File name -> content."""
    plan = experiment.plan
    spec = shlex.quote(experiment.paths.relative(experiment.paths.spec))
    return {
        f"{run.name}.sh": render(
            "job.sh", id=plan.id, spec=spec, run=run.name, key=short(run.key), smoke=plan.smoke
        )
        for run in plan.runs
        if run.key is not None and run.reused_folder is None
    }
