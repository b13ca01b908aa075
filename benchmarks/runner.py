"""1,000 trivial runs under `expc run`, verdict included, against the same commands under xargs."""

import os
import shlex
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from timing import EXPC, Timing, compile_bytecode, print_table, side_by_side, timed

SEEDS, ARMS = range(500), ("a", "b")
PARALLEL = os.cpu_count()

# Each writes one number. The shell's is about the least that any job could do.
JOBS = {
    "A Python script": (
        [sys.executable, "job.py"],
        "import json, sys\n"
        "with open(sys.argv[3], 'w') as out:\n"
        "    json.dump({'score': int(sys.argv[2]) + (sys.argv[1] == 'b')}, out)\n",
    ),
    "One `echo` in `sh`": (["sh", "job.sh"], 'echo "{\\"score\\": $2}" > "$3"\n'),
}

SPEC = """
expc: 1
id: many
question: What does the runner cost?
seeds: {seeds}
arms: [a, b]
run:
  command: {program} {{arm}} {{seed}} {{out}}
resources: {{max_parallel: {parallel}}}
results: {{columns: [score]}}
reads:
  gain: {{measure: score, effect: b - a, held: effect > 0, falsified: effect <= 0}}
"""


def compare(scratch: Path, program: list[str], script: str) -> list[Timing]:
    def fresh_folder() -> Path:
        folder = Path(tempfile.mkdtemp(dir=scratch))
        (folder / program[-1]).write_text(script)
        return folder

    def under_xargs() -> Timing:
        folder = fresh_folder()
        lines = [f"{arm} {seed} {arm}-{seed}.json\n" for arm in ARMS for seed in SEEDS]
        (folder / "arguments").write_text("".join(lines))
        xargs = f"exec xargs -n 3 -P {PARALLEL} {shlex.join(program)} < arguments"
        timing = timed(["sh", "-c", xargs], folder)
        assert len(list(folder.glob("*.json"))) == len(lines)
        return timing

    def under_expc() -> Timing:
        folder = fresh_folder()
        spec = SPEC.format(seeds=list(SEEDS), program=shlex.join(program), parallel=PARALLEL)
        (folder / "many.yaml").write_text(spec)
        timed([EXPC, "compile", "many.yaml"], folder)
        return timed([EXPC, "run", "many.yaml"], folder)

    return side_by_side([under_xargs, under_expc], repeats=3)


def rows(scratch: Path) -> Iterator[list[str]]:
    for name, (program, script) in JOBS.items():
        xargs, expc = (each.seconds for each in compare(scratch, program, script))
        extra = 1000 * (expc - xargs) / (len(ARMS) * len(SEEDS))
        yield [name, f"{xargs:.2f}", f"{expc:.2f}", f"{expc / xargs:.2f}", f"{extra:.1f}"]


if __name__ == "__main__":
    compile_bytecode()
    header = [f"1,000 runs, {PARALLEL} at once", "`xargs -P`, s", "`expc run`, s", "Ratio"]
    with tempfile.TemporaryDirectory() as folder:
        print_table([*header, "Extra ms a run"], rows(Path(folder)))
