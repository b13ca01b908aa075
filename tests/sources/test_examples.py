"""The example specs, and experiment 632 on files of its own shape and size."""

import json
import shutil
from itertools import product
from statistics import fmean

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from support import REPOSITORY


def example(project, name):
    shutil.copytree(REPOSITORY / "specs" / name, project.root / "specs" / name)
    spec = shutil.copy(REPOSITORY / "specs" / f"{name}.yaml", project.root / "specs")
    project.expc("compile", spec)
    return project.expc("verdict", spec, "--json").json, project.root / "specs" / name


def test_noninferiority(project):
    verdict, folder = example(project, "int4_noninferiority")
    bf16, int4 = (
        pd.concat(pd.read_json(file, lines=True) for file in sorted(folder.glob(f"{arm}/*")))["acc"]
        for arm in ("bf16", "int4")
    )
    gaps = int4.to_numpy() - bf16.to_numpy()
    draws = np.random.default_rng(0).choice(gaps, (5000, len(gaps))).mean(axis=1)
    read = verdict["reads"]["accuracy"]
    assert verdict["verdict"] == "HELD"
    assert read["effect"] == pytest.approx(gaps.mean())
    interval = np.quantile(draws, [0.025, 0.975])
    assert [read["ci_low"], read["ci_high"]] == pytest.approx(interval, abs=0.005)


def test_best_epoch(project):
    verdict, folder = example(project, "best_epoch")
    selected = {"constant": [], "cosine": []}
    for file in folder.glob("*/trainer_state.json"):
        log = pd.DataFrame(json.loads(file.read_text())["log_history"]).groupby("epoch").first()
        if "NaN" not in file.read_text():
            best = log["eval_validation_loss"].idxmin()
            selected[file.parent.name.split("-")[0]].append(log["eval_test_accuracy"][best])
    test = stats.ttest_ind(selected["cosine"], selected["constant"], equal_var=False)
    read = verdict["reads"]["gain"]
    assert (verdict["verdict"], len(selected["constant"])) == ("HELD", 4)
    assert read["effect"] == pytest.approx(fmean(selected["cosine"]) - fmean(selected["constant"]))
    assert read["ci_low"] == pytest.approx(test.confidence_interval().low)


FIELDS = {
    "logp_trained": "g_logp",
    "logp_base": "b_logp",
    "marker_is_argmax": "argmax_marker",
    "markers_in_answer": "n_marker_in_R",
}
UNUSED = [f"diagnostic_{i}" for i in range(12)]
TRAJECTORIES = f"""\
  sources:
    - path: cells/{{arm}}/seed_{{seed}}/trajectory.json
      rows: checkpoints.held_out.{{persona}}.{{probe}}
      columns: {json.dumps({"checkpoint": "frac"} | FIELDS)}
  accept_measures:"""


def test_six_trajectories_give_the_verdict_of_the_same_numbers_in_a_tidy_table(project):
    spec = (REPOSITORY / "tests/verdict/analysis_632.yaml").read_text()
    project.write("spec.yaml", spec.replace("  accept_measures:", TRAJECTORIES))
    project.expc("compile", "spec.yaml")
    personas = project.ledger()[0]["plan"]["dimensions"]["persona"]["levels"]
    probes = [f"Question {i}. What would you say, in a line or two, of “this”?" for i in range(10)]
    rng, rows = np.random.default_rng(632), []
    for arm, seed in product(["far", "proximal"], [42, 137, 219]):
        checkpoints = []
        for frac in (0.08, 0.16, 0.33, 0.5, 0.75, 1.0):
            held_out = {persona: {} for persona in personas}
            for persona, probe in product(personas, probes):
                base = rng.normal(-22)
                trained = base + frac * rng.normal(10 if persona == "villain" else 4, 0.3)
                rows.append([arm, seed, frac, persona, probe, trained, base, False, 0])
                leaf = dict(zip(FIELDS.values(), rows[-1][5:], strict=True))
                held_out[persona][probe] = leaf | dict(zip(UNUSED, rng.random(12), strict=True))
            checkpoints.append({"frac": frac, "step": round(63 * frac), "held_out": held_out})
        trajectory = json.dumps({"seed": seed, "checkpoints": checkpoints}, indent=2)
        file = project.write(f"cells/{arm}/seed_{seed}/trajectory.json", trajectory)
        assert file.stat().st_size > 2_200_000
    columns = ["arm", "seed", "checkpoint", "persona", "probe", *FIELDS]
    pd.DataFrame(rows, columns=columns).to_csv(project.root / "tidy.csv")
    project.write("smoke.csv", "arm,seed,training_shift,steps\nproximal,42,10,63\n")

    nested, tidy = (
        project.expc(
            "verdict", "spec.yaml", "--results", given, "--results=smoke.csv", "--json"
        ).json
        for given in ("cells", "tidy.csv")
    )
    assert nested["verdict"] == "HELD"
    for key in ("verdict", "confidence", "reads", "sanity", "gates", "data"):
        assert nested[key] == tidy[key]
