"""`expc geometry` on SmolLM2-135M-Instruct and ten questions, by shell and Python."""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from timing import EXPC, REPOSITORY, compile_bytecode, print_table, timed

INPUTS = REPOSITORY / "specs" / "marker_implant"
OPTIONS = {
    "model": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "questions": str(INPUTS / "probes.txt"),
    "to": "p0",
}


def rows(folder: Path) -> Iterator[list[object]]:
    prompts = list(filter(None, json.loads((INPUTS / "personas.json").read_text()).values()))
    shell = [EXPC, "geometry", "bank.json", *(f"--{k}={v}" for k, v in OPTIONS.items())]
    python = [sys.executable, "-c", f"import expc; expc.geometry('bank.json', **{OPTIONS})"]
    for size in (2, 10, 100):
        bank = {f"p{i}": prompts[i % len(prompts)] for i in range(size)}
        (folder / "bank.json").write_text(json.dumps(bank))
        timings = [timed(command, folder) for command in (shell, python)]
        yield [size, *(f"{each.seconds:.1f} s, {each.megabytes:.0f} MB" for each in timings)]


if __name__ == "__main__":
    compile_bytecode()
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["Personas", "Shell", "Python"], rows(Path(scratch)))
