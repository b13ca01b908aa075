"""`expc compile`"""

from pathlib import Path

from pydantic import Field

from expc.commands.check import Checked, summary_of
from expc.commands.opening import SpecPath
from expc.compiler.emit import emit
from expc.compiler.registration import freeze, standing_of
from expc.runtime.paths import Paths


class Compiled(Checked):
    """A spec whose plan is now in force."""

    inputs: list[str] = Field(description="The files and folders that it pins.")
    ledger: Path = Field(description="The ledger.")
    generated: Path = Field(description="The folder of generated files.")


def compile(spec: SpecPath) -> Compiled:
    """Validate a spec, freeze its plan and write `generated/<id>/`."""
    return register(spec, reason=None)


def register(spec: SpecPath, reason: str | None) -> Compiled:
    standing = standing_of(Paths.of(spec))
    experiment = freeze(standing, reason)
    summary = dict(summary_of(standing))
    return Compiled(
        **summary,
        inputs=list(experiment.plan.inputs),
        ledger=experiment.paths.ledger,
        generated=emit(experiment),
    )
