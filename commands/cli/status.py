from collections import Counter
from pathlib import Path

import click

from expc.commands.cli.options import json_option, print_json, say, spec_argument


@click.command()
@spec_argument
@json_option
def command(spec: Path, as_json: bool) -> None:
    """Show the state of each run, without showing any result.

    \b
    Example:
      expc status study.yaml
    """
    from expc.commands.status import status
    from expc.runtime.errors import plural

    found = status(spec)
    if as_json:
        print_json(found)
        return
    width = max((len(run.name) for run in found.runs), default=0)
    lines = []
    for run in found.runs:
        took = "" if run.seconds is None else f"{run.seconds:.1f} s"
        detail = f"{run.error.splitlines()[0]} ({run.folder}/log.txt)" if run.error else took
        lines.append(f"{run.name:<{width}}  {run.state:<11}  {detail}".rstrip())
    counts = [f"{count} {state}" for state, count in Counter(r.state for r in found.runs).items()]
    lines.append(f"{found.id}: {', '.join(counts) or 'its results come from elsewhere'}")
    if found.set_aside:
        lines.append(f"{plural(len(found.set_aside), 'run')} of an earlier plan, set aside")
    say(*lines)
