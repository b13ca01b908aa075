"""What ten times the rows, runs, reads or ledger entries costs. The target is at most 12×."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from timing import EXPC, Timing, compile_bytecode, print_table, timed
from workloads import Workload

VERDICT = ["verdict", "study.yaml", "--results", "table.csv"]
COMMANDS = [["compile", "study.yaml"], VERDICT, ["status", "study.yaml"], ["verify", "study.yaml"]]
GROWTH = {
    "1M → 10M rows": (Workload(items=100_000), "items"),
    "1,000 → 10,000 runs": (Workload(runs=1000), "runs"),
    "100 → 1,000 reads": (Workload(reads=100), "reads"),
    "500 → 5,000 ledger entries": (Workload(entries=500), "entries"),
}


def measure(workload: Workload) -> Iterator[Timing]:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        workload.write(root)
        workload.write_table(root / "table.csv")
        for command in COMMANDS:
            if command is VERDICT:
                workload.write_history(root)
            yield timed([EXPC, *command], root)


def rows() -> Iterator[list[str]]:
    for name, (small, grown) in GROWTH.items():
        large = replace(small, **{grown: 10 * getattr(small, grown)})
        pairs = zip(list(measure(small)), list(measure(large)), strict=True)
        yield [name] + [
            f"{b.seconds:.2f} s, {b.seconds / a.seconds:.1f}× / {b.megabytes / a.megabytes:.1f}×"
            for a, b in pairs
        ]


if __name__ == "__main__":
    compile_bytecode()
    header = "Time at the larger size, growth in time / memory"
    print_table([header, *(f"`{command[0]}`" for command in COMMANDS)], rows())
