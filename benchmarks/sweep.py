"""Compiling a sweep of 1,000 runs, and `status` on it, against a Snakemake dry run of the same.

`snakemake` must be on the PATH; install it in an environment of its own.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from timing import EXPC, Timing, compile_bytecode, print_table, side_by_side, timed

ARMS, RATES, WIDTHS = ["adam", "sgd"], [0.0001, 0.001, 0.01, 0.1, 1.0], [16, 32, 64, 128, 256]
SEEDS = list(range(20))
SCRIPT = 'echo "{\\"score\\": $4}" > "$5"\n'

SPEC = f"""
expc: 1
id: sweep
question: Is Adam better at every learning rate?
seeds: {SEEDS}
arms: {ARMS}
grid: {{lr: {RATES}, width: {WIDTHS}}}
run:
  command: sh train.sh {{arm}} {{lr}} {{width}} {{seed}} {{out}}
results: {{columns: [score]}}
reads:
  gain:
    measure: mean(score, over=width)
    each: lr
    effect: adam - sgd
    held: effect > 0
    falsified: effect <= 0
"""

SNAKEFILE = f"""
OUT = "out/{{arm}}/{{lr}}/{{width}}/{{seed}}.json"

rule all:
    input: expand(OUT, arm={ARMS}, lr={RATES}, width={WIDTHS}, seed={SEEDS})

rule train:
    input: "train.sh"
    output: OUT
    shell:
        "sh {{input}} {{wildcards.arm}} {{wildcards.lr}} {{wildcards.width}} "
        "{{wildcards.seed}} {{output}}"
"""


def rows(scratch: Path) -> Iterator[list[str]]:
    def fresh_folder() -> Path:
        folder = Path(tempfile.mkdtemp(dir=scratch))
        for name, text in {"sweep.yaml": SPEC, "Snakefile": SNAKEFILE, "train.sh": SCRIPT}.items():
            (folder / name).write_text(text)
        return folder

    def expc(command: str, folder: Path) -> Timing:
        return timed([EXPC, command, "sweep.yaml"], folder)

    # Quiet, so that it is not charged for describing each job.
    dry_run = ["snakemake", "--dry-run", "--quiet", "rules", "--cores", "1"]
    waiting, done = fresh_folder(), fresh_folder()
    for command, folder in (("compile", waiting), ("compile", done), ("run", done)):
        expc(command, folder)
    assert "1001" in timed(dry_run, waiting).output
    contenders = {
        "`snakemake --dry-run`": lambda: timed(dry_run, waiting),
        "`compile`, the first time": lambda: expc("compile", fresh_folder()),
        "`compile`, unchanged": lambda: expc("compile", waiting),
        "`status`, none run": lambda: expc("status", waiting),
        "`status`, all done": lambda: expc("status", done),
    }
    timings = side_by_side(list(contenders.values()), repeats=5)
    for name, timing in zip(contenders, timings, strict=True):
        factor = timings[0].seconds / timing.seconds
        yield [name, f"{timing.seconds:.2f}", f"{factor:.1f}", f"{timing.megabytes:.0f}"]


if __name__ == "__main__":
    if shutil.which("snakemake") is None:
        sys.exit("snakemake is not on the PATH")
    compile_bytecode()
    with tempfile.TemporaryDirectory() as folder:
        header = ["A sweep of 1,000 runs", "Seconds", "Times as fast", "MB"]
        print_table(header, rows(Path(folder)))
