from pathlib import Path
from typing import TYPE_CHECKING

import click

from expc.commands.cli.options import json_option, say, spec_argument
from expc.commands.cli.verdict import conclude, expect_option

if TYPE_CHECKING:
    from expc.schemas.plan import Run
    from expc.schemas.run import RunRecord


@click.command()
@spec_argument
@expect_option
@json_option
def command(spec: Path, expect: str | None, as_json: bool) -> None:
    """Run the smoke run, its gates and the other runs, then judge.

    Run it again to resume: finished runs and steps are not repeated.

    \b
    Example:
      expc run study.yaml
    """
    from expc.commands.run import run_and_judge

    conclude(run_and_judge(spec, show_progress), expect, as_json)


def show_progress(run: "Run", record: "RunRecord", ended: int, total: int) -> None:
    last = record.attempts[-1]
    outcome = f"done in {last.wall_seconds:.1f} s" if record.finished else f"FAILED: {last.error}"
    say(f"[{ended}/{total}] {run.name} {outcome}".splitlines()[0], err=True)
