from pathlib import Path
from typing import Any

import click

from expc.commands.cli.options import json_option, print_json, say

_FILE = click.Path(path_type=Path)


@click.command()
@click.argument("personas", type=_FILE)
@click.option("--model", required=True, help="A chat model: a hub name or a folder.")
@click.option("--questions", type=_FILE, required=True, help="A text file, one question a line.")
@click.option("--to", required=True, help="The persona to measure distances from.")
@click.option("--block", default=10, show_default=True, help="The block to read, counted from 0.")
@click.option("--revision", help="The hub branch, tag or commit to load.")
@click.option(
    "--leave-out",
    multiple=True,
    help="Personas, or panels of --spec, to leave out of the ranking. Comma-separated, repeatable.",
)
@click.option("--spec", type=_FILE, help="A spec whose panels --leave-out may name.")
@click.option("--out", type=_FILE, help="Write every persona's distance to this CSV file.")
@json_option
def command(personas: Path, leave_out: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Rank the personas in a JSON bank by their distance to one of them.

    \b
    Example:
      expc geometry personas.json --model Qwen/Qwen2.5-7B-Instruct \\
        --questions probes.txt --to assistant --leave-out villain,spy --out distance.csv
    """
    from expc.commands.geometry import geometry

    names = [name.strip() for listed in leave_out for name in listed.split(",")]
    found = geometry(personas, leave_out=names, **options)
    if as_json:
        print_json(found)
    else:
        say(f"Distance to {found.to} after block {found.block} of {found.model}")
        for rank, name in enumerate(found.ranking, 1):
            say(f"{rank:4}  {found.distances[name]:.4f}  {name}")
