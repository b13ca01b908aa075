"""`expc verdict` on a large table, beside pandas making the same checks for repeats and gaps.

    python benchmarks/tables.py [--rows 10000000] [--design sweep|items|names]

Each figure is a whole process: wall seconds (the median of --repeats) and peak memory. The tables
are synthetic. Every verdict is a first one, so it includes hashing the file for the ledger.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet
from timing import EXPC, Timing, compile_bytecode, print_table, side_by_side, timed

RUNS = {"arm": ["control", "treated"], "seed": [1, 2, 3, 4, 5]}

PANDAS = """
import json, math, sys
import pandas as pd

path, levels = sys.argv[1], json.loads(sys.argv[2])
table = pd.read_csv(path, engine="pyarrow") if path.endswith(".csv") else pd.read_parquet(path)
if table.duplicated(list(levels)).any():
    sys.exit("a cell is repeated")
for name, registered in levels.items():
    found = table[name].unique()
    if len(found) != registered if isinstance(registered, int) else set(found) != set(registered):
        sys.exit("the levels are not those registered")
cells = math.prod(each if isinstance(each, int) else len(each) for each in levels.values())
if len(table) != cells or table["score"].isna().any():
    sys.exit("a cell is missing")
means = table.groupby(["arm", "seed"])["score"].mean().groupby("arm").mean()
print(means["treated"] - means["control"])
"""


def dimensions(design: str, rows: int) -> dict[str, list[object] | int]:
    """Levels, or how many the data name."""
    if design == "sweep":
        personas: list[object] = [f"persona_{i}" for i in range(50)]
        return {"checkpoint": [0.25, 0.5, 0.75, 1.0], "persona": personas, "item": rows // 2000}
    return {"item": rows // 10}


def write_tables(folder: Path, design: str, rows: int) -> None:
    levels = RUNS | dimensions(design, rows)
    count = levels["item"]
    levels["item"] = range(count) if design == "items" else [f"q{i:06}" for i in range(count)]
    shape = [len(each) for each in levels.values()]
    rng = np.random.default_rng(0)
    size = int(np.prod(shape))
    scores = rng.normal(np.repeat([0.0, 0.1], size // 2)).round(6)
    for name, order in (("sorted", np.arange(size)), ("shuffled", rng.permutation(size))):
        codes = dict(zip(levels, np.unravel_index(order, shape), strict=True))
        table = pa.table({d: pa.array(levels[d]).take(codes[d]) for d in levels})
        table = table.append_column("score", pa.array(scores[order]))
        csv.write_csv(table, folder / f"{name}.csv", csv.WriteOptions(quoting_style="none"))
        parquet.write_table(table, folder / f"{name}.parquet")


def write_spec(folder: Path, design: str, rows: int) -> None:
    within = dimensions(design, rows)
    read = {"measure": f"mean(score, over=[{', '.join(within)}])", "effect": "treated - control"}
    spec = {
        "expc": 1,
        "id": "large",
        "question": "Does the treatment raise the score?",
        "arms": RUNS["arm"],
        "seeds": RUNS["seed"],
        "results": {
            "dimensions": {d: {"count": n} if isinstance(n, int) else n for d, n in within.items()},
            "columns": {"score": list(within)},
        },
        "reads": {"gain": read | {"held": "effect > 0.05", "falsified": "effect <= 0"}},
    }
    (folder / "spec.yaml").write_text(json.dumps(spec))


def compare(table: Path, design: str, rows: int, repeats: int) -> list[str]:
    def first_verdict() -> Timing:
        with tempfile.TemporaryDirectory() as name:
            write_spec(folder := Path(name), design, rows)
            timed([EXPC, "compile", "spec.yaml"], folder)
            return timed([EXPC, "verdict", "spec.yaml", "--results", table, "--json"], folder)

    def with_pandas() -> Timing:
        levels = json.dumps(RUNS | dimensions(design, rows))
        return timed([sys.executable, "-c", PANDAS, table, levels], table.parent)

    ours, theirs = side_by_side([first_verdict, with_pandas], repeats)
    if abs(json.loads(ours.output)["reads"]["gain"]["effect"] - float(theirs.output)) > 1e-9:
        sys.exit("expc and pandas disagree")
    return [
        table.name,
        f"{ours.seconds:.2f} s, {ours.megabytes:.0f} MB",
        f"{theirs.seconds:.2f} s, {theirs.megabytes:.0f} MB",
        f"{theirs.seconds / ours.seconds:.1f}×",
        f"{ours.megabytes / theirs.megabytes:.0%}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--design",
        choices=["sweep", "items", "names"],
        default="sweep",
        help="checkpoint × persona × item; or a tenth as many items as rows, numbered or named",
    )
    options = parser.parse_args()
    compile_bytecode()
    with tempfile.TemporaryDirectory() as name:
        write_tables(folder := Path(name), options.design, options.rows)
        tables = sorted(folder.iterdir(), key=lambda table: (table.suffix, table.stem != "sorted"))
        print_table(
            [f"{options.rows:,} rows, {options.design}", "expc", "pandas", "Faster", "Memory"],
            (compare(table, options.design, options.rows, options.repeats) for table in tables),
        )


if __name__ == "__main__":
    main()
