"""Experiments to report on. All data but those of experiment 632 are synthetic."""

import json
import shutil
from itertools import product

import numpy as np
import pytest

from support import REPOSITORY, Project


class Study(Project):
    spec, results = "spec.yaml", ("--results", "table.csv")

    def start(self, rows, **spec):
        """Register a spec with these keys, and write its results. YAML 1.2 includes JSON."""
        self.write("spec.yaml", json.dumps({"expc": 1, "id": "study", "question": "Why?"} | spec))
        self.table(rows)
        self.expc("compile", "spec.yaml")
        return self

    def table(self, rows):
        lines = [rows[0], *(row.values() for row in rows)]
        self.write("table.csv", "".join(",".join(map(str, line)) + "\n" for line in lines))

    def ask(self, command, *arguments, code=0):
        return self.expc(command, self.spec, *arguments, *self.results, code=code)

    def report(self, code=0):
        """Each figure's numbers, by name."""
        self.written = self.ask("report", "--json", code=code).json
        files = self.written["figures"]
        return {name: json.loads(self.read(each["meta"])) for name, each in files.items()}

    def read(self, name):
        return (self.root / name).read_text(encoding="utf-8")

    def small(self, base=(0.70, 0.72, 0.74), warm=(0.75, 0.76, 0.80), read=None, **spec):
        rows = [
            {"arm": arm, "seed": seed, "accuracy": value}
            for arm, values in (("base", base), ("warm", warm))
            for seed, value in enumerate(values, 1)
        ]
        gain = {"measure": "accuracy", "effect": "warm - base"}
        gain |= {"held": "effect >= 0.02", "falsified": "effect <= 0"} | (read or {})
        defaults = {
            "seeds": [1, 2, 3],
            "arms": ["base", "warm"],
            "results": {"columns": ["accuracy"]},
            "reads": {"gain": gain},
        }
        return self.start(rows, **defaults | spec)

    def crowded(self):
        """Eight arms with long labels, thirty members, six steps and eighty tasks."""
        arms, tasks = [f"a{i}" for i in range(8)], [f"a_long_task_name_{i}" for i in range(80)]
        steps, random = [10, 30, 100, 300, 1000, 3000], np.random.default_rng(0)
        rows = [
            {"arm": f"a{arm}", "seed": seed, "step": step, "task": tasks[task]}
            | {"loss": 12000 + 5 / step**0.2 + arm / 20 + task / 40 + random.normal(0, 0.05)}
            for arm, seed, step, task in product(range(8), [1, 2, 3], steps, range(80))
        ]
        rules = {"held": "effect > 0.1", "falsified": "effect < 0.02"}
        pair = {"measure": "loss(step=last, task=many)", "each": "task", "effect": "a1 - a0"}
        wide = {"measure": "mean(loss(step=last), over=task)"}
        wide["effect"] = f"({' + '.join(arms[1:])}) / 7 - a0"
        label = "A label that goes on for rather longer than any panel could hold on one line"
        return self.start(
            rows,
            seeds=[1, 2, 3],
            arms={arm: {"label": f"Cosine decay with a long warm-up {arm}"} for arm in arms},
            panels={"many": tasks[:30]},
            results={
                "dimensions": {"step": steps, "task": tasks},
                "columns": {"loss": ["step", "task"]},
            },
            reads={"pair": pair | rules | {"label": label, "inference": {"method": "t"}}}
            | {"wide": wide | rules},
            sanity={"ordered": wide | {"expect": "a0 < a7"}},
        )


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


@pytest.fixture(scope="session")
def issue_632(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("issue_632"))
    study.spec, study.results = "specs/issue_632.yaml", ("--results", "specs/issue_632/published")
    ledgers = shutil.ignore_patterns("*.ledger.jsonl")
    shutil.copytree(REPOSITORY / "specs", study.root / "specs", ignore=ledgers)
    study.expc("compile", study.spec)
    study.figures = study.report()
    return study
