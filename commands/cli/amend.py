from pathlib import Path

import click

from expc.commands.cli.compile import show
from expc.commands.cli.options import json_option, spec_argument


@click.command()
@spec_argument
@click.option("--reason", required=True, help="Why the plan changes. Every verdict will show it.")
@json_option
def command(spec: Path, reason: str, as_json: bool) -> None:
    """Record a change made after results were seen.

    From then on, the verdict under the original plan is shown beside the amended one.

    \b
    Example:
      expc amend study.yaml --reason "The band was in percent, the results are fractions."
    """
    from expc.commands.amend import amend

    show(amend(spec, reason), as_json)
