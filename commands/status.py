"""`expc status`"""

from expc.commands.opening import SpecPath
from expc.runtime.experiment import Experiment
from expc.runtime.jobs.states import status_of
from expc.runtime.paths import Paths
from expc.schemas.status import Status


def status(spec: SpecPath) -> Status:
    """The state of each run of the plan in force. It shows no result."""
    return status_of(Experiment.open(Paths.of(spec)))
