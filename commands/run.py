"""`expc run`"""

from expc.commands.opening import SpecPath
from expc.compiler.registration import standing_of
from expc.runtime.jobs.local import Progress, run_here
from expc.runtime.jobs.smoke import SmokeGateError
from expc.runtime.judging import Judgement, give_verdict
from expc.runtime.paths import Paths
from expc.schemas.verdict import Verdict


def run(spec: SpecPath, progress: Progress | None = None) -> Verdict:
    """Finish whatever runs are unfinished, and judge them. Raises JobError if any fails."""
    return run_and_judge(spec, progress).verdict


def run_and_judge(spec: SpecPath, progress: Progress | None = None) -> Judgement:
    standing = standing_of(Paths.of(spec))
    experiment, resources = standing.experiment(), standing.compilation.resources
    try:
        run_here(experiment, experiment.plan.runs, resources, progress or (lambda *_: None))
    except SmokeGateError:
        judgement = give_verdict(experiment)
        if judgement.verdict.verdict != "INVALID":
            raise
        return judgement
    return give_verdict(experiment)
