from pathlib import Path

import click

from expc.commands.cli.options import spec_argument
from expc.commands.cli.run import show_progress


@click.command(hidden=True)
@spec_argument
@click.argument("name")
@click.option("--key", required=True, help="The start of the run's key.")
def command(spec: Path, name: str, key: str) -> None:
    """Finish one run. The scripts in generated/<id>/jobs/ call this.

    \b
    Example:
      bash generated/study/jobs/plain-seed1.sh
    """
    from expc.commands.job import job

    job(spec, name, key, show_progress)
