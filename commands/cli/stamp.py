from pathlib import Path

import click

from expc.commands.cli.options import json_option, print_json, say, spec_argument


@click.command()
@spec_argument
@click.option("--authority", required=True, metavar="URL", help="An RFC 3161 authority.")
@json_option
def command(spec: Path, authority: str, as_json: bool) -> None:
    """Get a third party's timestamp for the ledger as it stands.

    Only a hash leaves this machine. Stamp after `compile` and before `run`.

    \b
    Example:
      expc stamp study.yaml --authority https://tsa.example.org
    """
    from expc.commands.stamp import stamp

    stamped = stamp(spec, authority)
    if as_json:
        print_json(stamped)
        return
    say(f"Stamped at {stamped.time.isoformat()} by {stamped.authority}. Commit the ledger.")
    if not stamped.before_results:
        say("Results had already been seen, so this does not show that the plan came first.")
