import json
import shutil
from statistics import mean

import pytest

from support import REPOSITORY

SPEC = "specs/sweep.yaml"


def test_the_shipped_sweep_gives_one_claim_for_each_learning_rate(project):
    shutil.copytree(REPOSITORY / "specs/sweep", project.root / "specs/sweep")
    shutil.copy(REPOSITORY / SPEC, project.root / SPEC)
    project.expc("compile", SPEC)
    assert "gain[0.001]" in project.expc("run", SPEC).out
    reads = project.expc("verdict", SPEC, "--json").json["reads"]

    def accuracy(arm, lr):
        files = list(project.root.glob(f"results/sweep/runs/{arm}-lr{lr}-*/out/results.json"))
        assert len(files) == 5
        return mean(json.loads(file.read_text())["accuracy"] for file in files)

    assert list(reads) == ["gain[0.001]", "gain[0.01]", "gain[0.1]"]
    for lr in (0.001, 0.01, 0.1):
        gain = accuracy("heavy", lr) - accuracy("plain", lr)
        assert reads[f"gain[{lr}]"]["effect"] == pytest.approx(gain)
    assert len(list(project.root.glob("results/sweep/runs/*/out/curves/training.csv"))) == 45
    project.expc("report", SPEC)
    report = (project.root / "results/sweep/report.md").read_text(encoding="utf-8")
    assert all(name in report.replace("\\", "") for name in reads)
