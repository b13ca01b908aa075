"""Short commands against the time that Python takes to import pandas."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from timing import EXPC, REPOSITORY, Timing, compile_bytecode, print_table, side_by_side, timed

SPEC = "specs/issue_632.yaml"


def rows(root: Path) -> Iterator[list[str]]:
    def first_compile() -> Timing:
        for folder in ("generated", "results"):
            shutil.rmtree(root / folder, ignore_errors=True)
        (root / SPEC).with_suffix(".ledger.jsonl").unlink(missing_ok=True)
        return timed([EXPC, "compile", SPEC], root)

    published = ["--results", "specs/issue_632/published"]
    contenders = {
        "`import pandas`": lambda: timed([sys.executable, "-c", "import pandas"], root),
        "`--help`": lambda: timed([EXPC, "--help"], root),
        "`compile`, the first time": first_compile,
        "`compile`, unchanged": lambda: timed([EXPC, "compile", SPEC], root),
        "`check`": lambda: timed([EXPC, "check", SPEC], root),
        "`verdict`, the first time": lambda: timed([EXPC, "verdict", SPEC, *published], root),
        "`verdict`, again": lambda: timed([EXPC, "verdict", SPEC, *published], root),
    }
    timings = side_by_side(list(contenders.values()), repeats=11)
    for name, timing in zip(contenders, timings, strict=True):
        share = timing.seconds / timings[0].seconds
        yield [name, f"{timing.seconds:.3f}", f"{share:.2f}", f"{timing.megabytes:.0f}"]


if __name__ == "__main__":
    compile_bytecode()
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(REPOSITORY / "specs", Path(folder, "specs"))
        print_table(["Experiment 632", "Seconds", "Of `import pandas`", "MB"], rows(Path(folder)))
