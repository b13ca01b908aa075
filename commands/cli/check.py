from pathlib import Path

import click

from expc.commands.cli.options import json_option, print_json, say, spec_argument

_STATES = {
    "unregistered": "It is not registered yet; `expc compile` freezes it.",
    "registered": "It matches its registration.",
    "changed": "It differs from its registration; `expc compile` freezes it anew:",
    "changed after results": "It differs from its registration, and results have been seen; "
    "this needs `expc amend`:",
}


@click.command()
@spec_argument
@json_option
def command(spec: Path, as_json: bool) -> None:
    """Validate a spec, and freeze nothing.

    \b
    Example:
      expc check study.yaml
    """
    from expc.commands.check import check
    from expc.runtime.errors import plural

    checked = check(spec)
    for warning in checked.warnings:
        say(warning, "", err=True)
    if as_json:
        print_json(checked)
        return
    say(f"{spec} is valid: {plural(checked.runs, 'run')}. {_STATES[checked.state]}")
    for change in checked.changes:
        say(f"  {change}")
