"""A paired bootstrap of 14,042 items with 10,000 draws: `expc verdict` beside scipy.

Each is a whole process that reads the same CSV file of synthetic scores. scipy is given `batch`,
without which it takes several gigabytes.

    python benchmarks/inference_bootstrap.py
"""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from timing import EXPC, compile_bytecode, print_table, side_by_side, timed

ITEMS = 14_042
SPEC = f"""
expc: 1
id: items
question: Is b better than a?
arms: [a, b]
results:
  dimensions: {{item: {{count: {ITEMS}}}}}
  columns: {{score: [item]}}
reads:
  gain:
    measure: score
    unit: item
    effect: b - a
    inference: {{method: bootstrap, draws: 10000}}
    held: ci_low > 0
    falsified: ci_high < 0
"""
SCIPY = """
import sys, numpy as np
from scipy.stats import bootstrap
a, b = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1, usecols=2).reshape(2, -1)
result = bootstrap(
    (a, b), lambda a, b, axis: b.mean(axis) - a.mean(axis),
    paired=True, n_resamples=10_000, batch=100, method=sys.argv[2], rng=0,
)
print(*result.confidence_interval)
"""


def rows(folder):
    random = np.random.default_rng(0)
    ability = random.normal(size=ITEMS)
    scores = {
        arm: ability + random.normal(gain, 0.5, ITEMS) for arm, gain in (("a", 0), ("b", 0.02))
    }
    (folder / "spec.yaml").write_text(SPEC)
    timed([EXPC, "compile", "spec.yaml"], folder)
    for kind, form in (("right or wrong", lambda x: int(x > 0)), ("continuous", float)):
        lines = [f"{arm},{i},{form(x)}\n" for arm in scores for i, x in enumerate(scores[arm])]
        (folder / "scores.csv").write_text("arm,item,score\n" + "".join(lines))
        commands = {
            "expc verdict": [EXPC, "verdict", "spec.yaml", "--results", "scores.csv", "--json"],
            "scipy, BCa": [sys.executable, "-c", SCIPY, "scores.csv", "BCa"],
            "scipy, percentile": [sys.executable, "-c", SCIPY, "scores.csv", "percentile"],
        }
        timings = side_by_side([partial(timed, each, folder) for each in commands.values()], 3)
        gain = json.loads(timings[0].output)["reads"]["gain"]
        for name, timing in zip(commands, timings, strict=True):
            is_expc = timing is timings[0]
            bounds = (gain["ci_low"], gain["ci_high"]) if is_expc else timing.output.split()
            yield (
                kind,
                name,
                f"{timing.seconds:.2f}",
                f"{timing.seconds / timings[0].seconds:.1f}×",
                f"{timing.megabytes:.0f}",
                " to ".join(f"{float(bound):.4f}" for bound in bounds),
            )


if __name__ == "__main__":
    compile_bytecode()
    with tempfile.TemporaryDirectory() as scratch:
        header = ["Scores", "Program", "Seconds", "Against expc", "Peak MB", "Interval"]
        print_table(header, rows(Path(scratch)))
