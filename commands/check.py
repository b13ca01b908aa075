"""`expc check`"""

from pydantic import Field

from expc.commands.opening import SpecPath
from expc.compiler.diagnostics import Diagnostic
from expc.compiler.registration import Standing, State, standing_of
from expc.runtime.paths import Paths
from expc.schemas.base import Model


class Checked(Model):
    """A spec with no errors."""

    id: str = Field(description="The experiment.")
    registration: str = Field(description="The hash of what the spec means now.")
    state: State = Field(description="How that stood against the ledger.")
    changes: list[str] = Field(description="How it differs from the plan that was in force.")
    runs: int = Field(description="How many runs it plans.")
    warnings: list[Diagnostic] = Field(description="What may be a mistake.")


def check(spec: SpecPath) -> Checked:
    """Validate a spec, and write nothing. Raises SpecError with all that is wrong."""
    return summary_of(standing_of(Paths.of(spec)))


def summary_of(standing: Standing) -> Checked:
    compilation = standing.compilation
    return Checked(
        id=compilation.plan.id,
        registration=compilation.registration,
        state=standing.state,
        changes=standing.changes,
        runs=len(compilation.plan.runs),
        warnings=compilation.warnings,
    )
