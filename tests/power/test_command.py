import shutil
import sys

import pandas as pd
import pytest
from inference.studies import normal, read, spec, table
from pytest import approx

from expc.commands.power import power
from support import REPOSITORY

QUICK = ("--simulations", 500, "--no-plot")


@pytest.fixture
def study(project):
    project.write("spec.yaml", spec({"gain": read()}, 3))
    project.write("pilot.csv", table(first=50, x=normal(1, a=4)))
    return project


def test_experiment_632_has_the_false_alarm_rates_of_its_spread(project):
    specs = REPOSITORY / "specs"
    shutil.copytree(specs, project.root / "specs", ignore=shutil.ignore_patterns("*.ledger.jsonl"))
    arguments = ("specs/issue_632.yaml", "--pilot", "specs/issue_632/published")
    result = project.expc("power", *arguments, "--json").json
    dictator = "panel_stability[dictator]"
    assert result["sanity"][dictator]["spread"] == approx(0.065, abs=5e-4)
    rates = {row["seeds"]: row["false_alarms"][dictator] for row in result["by_seeds"]}
    assert [rates[3], rates[5]] == approx([0.28, 0.18], abs=0.012)
    assert [rates[9], rates[15]] == approx([0.078, 0.025], abs=0.006)
    assert result["reads"]["floor_sharers[child]"]["chances"]["held"] == approx(0.62, abs=0.012)
    assert (project.root / result["plot"]).read_bytes().startswith(b"\x89PNG")


def test_a_pilot_is_recorded_once_and_leaves_results_unseen(study):
    for _ in range(2):
        out = study.expc("power", "spec.yaml", "--pilot", "pilot.csv", *QUICK).out
    assert "The pilot lacks b" in out
    [entry] = study.ledger()
    assert (entry["kind"], entry["registered_runs"]) == ("pilot", False)
    assert (list(entry["files"]), entry["seeds"]) == (["pilot.csv"], [50, 51, 52, 53])
    study.expc("compile", "spec.yaml")
    study.edit("spec.yaml", "effect > 0", "effect > 1")
    study.expc("compile", "spec.yaml")


def test_a_pilot_of_registered_runs_counts_as_seeing_them(study):
    study.expc("compile", "spec.yaml")
    study.write("pilot.csv", table(first=2, x=normal(1, a=4)))
    assert "count as seen" in study.expc("power", "spec.yaml", "--pilot", "pilot.csv", *QUICK).out
    study.edit("spec.yaml", "effect > 0", "effect > 1")
    assert "since its results were seen" in study.expc("compile", "spec.yaml", code=4).err


def test_a_pilot_that_is_too_small_is_recorded_all_the_same(study):
    study.write("pilot.csv", table(x={"a": [1], "b": [2]}))
    error = study.expc("power", "spec.yaml", "--pilot", "pilot.csv", code=2).err
    assert "does not show the spread of gain" in error
    assert study.ledger()[0]["registered_runs"]


def test_a_stated_spread_writes_no_ledger(study):
    study.expc("power", "spec.yaml", "--spread", 1, "--plot", "p.svg", "--simulations", 500)
    assert "<svg" in (study.root / "p.svg").read_text()
    assert not (study.root / "spec.ledger.jsonl").exists()


@pytest.mark.parametrize("is_own", [False, True])
def test_an_experiments_results_folder_is_a_pilot(project, is_own):
    project.write("job.py", "import sys\nopen(sys.argv[2], 'w').write('{\"x\": %s}' % sys.argv[1])")
    run = {"command": f"{sys.executable} job.py {{seed}} {{out}}"}
    project.write("spec.yaml", spec({"gain": read()}, 3, run=run))
    project.write("try.yaml", spec({"r": read(effect="a")}, {"a": [7, 9, 11]}, run=run, id="try"))
    name, folder = ("spec.yaml", "study") if is_own else ("try.yaml", "try")
    project.expc("compile", name)
    project.expc("run", name)
    result = project.expc("power", "spec.yaml", "--pilot", f"results/{folder}", *QUICK, "--json")
    assert result.json["reads"]["gain"]["spread"] == approx(1 if is_own else 2)
    assert project.ledger()[-1]["registered_runs"] == is_own


def test_a_pilot_is_read_through_the_specs_sources(project):
    text = spec({"gain": read()}, 3).replace(
        '"columns"',
        '"sources": [{"path": "logs/{arm}_{seed}.json", "columns": {"x": "acc"}}], "columns"',
    )
    project.write("spec.yaml", text)
    for seed in (10, 13, 16):
        project.write(f"logs/a_{seed}.json", f'{{"acc": {seed}}}')
    result = project.expc("power", "spec.yaml", "--pilot", "logs", *QUICK, "--json").json
    assert result["reads"]["gain"]["spread"] == approx(3)


def test_a_dataframe_is_a_pilot(study):
    frame = pd.read_csv(study.root / "pilot.csv")
    result = power(study.root / "spec.yaml", frame, simulations=500)
    assert result.reads["gain"].spread == approx(frame.x.std())


def test_what_is_stated_for_a_member_outranks_the_rest(project):
    checks = {"same": {"measure": "x(task=1)", "effect": "b - a", "expect": "abs(effect) < 9"}}
    project.write("spec.yaml", spec({"r": read(each="task")}, 3, {"task": [1, 2]}, sanity=checks))
    stated = ("--spread", 1, "--spread", "r=2", "--spread", "r[2]=3", "--effect", 5)
    result = project.expc("power", "spec.yaml", *stated, "--range", 0, 10, *QUICK, "--json").json
    members = (result["reads"] | result["sanity"]).values()
    assert [(m["spread"], m["assumed_effect"]) for m in members] == [(2, 5), (3, 5), (1, 0)]
    assert [point["effect"] for point in result["reads"]["r[1]"]["curve"]] == list(range(11))


def test_a_secondary_read_with_no_spread_is_left_out_aloud(project):
    project.write("spec.yaml", spec({"gain": read(), "extra": read(role="secondary")}, 3))
    out = project.expc("power", "spec.yaml", "--spread", "gain=1", *QUICK).out
    assert "Left out: no spread is given for extra" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "needs to know how much seeds differ"),
        (("--spread", "gian=1"), "did you mean `gain`?"),
        (("--spread", "0"), "above 0"),
        (("--spread", "nan"), "finite"),
        (("--spread", "gain"), "is not NUMBER or READ=NUMBER"),
        (("--spread", 1, "--spread", 2), "given twice"),
        (("--spread", 1, "--assurance", 80), "between 0 and 1"),
        (("--spread", 1, "--seeds", 0), "--seeds must be"),
        (("--spread", 1, "--simulations", 10**12), "--simulations must be"),
        (("--spread", 1, "--range", 2, 1), "--range takes"),
        (("--spread", 1, "--plot", "spec.yaml"), "must end in"),
        (("--pilot", "absent.csv"), "no such file"),
    ],
)
def test_bad_options(study, arguments, message):
    assert message in study.expc("power", "spec.yaml", *arguments, code=2).err


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,7,1\na,first,2", "pilot.csv:3: a seed is a whole number"),
        ("a,7,1\nc,8,2", "`c` is not a registered level of `arm`"),
        ("a,7,1\na,7,2", "given again"),
        ("a,7,\na,8,", "holds no values"),
    ],
)
def test_bad_pilots(study, rows, message):
    study.write("pilot.csv", f"arm,seed,x\n{rows}\n")
    assert message in study.expc("power", "spec.yaml", "--pilot", "pilot.csv", code=2).err


def test_a_ratio_needs_a_baseline(project):
    project.write("spec.yaml", spec({"r": read(effect="b / a")}, 3))
    assert "--baseline r=" in project.expc("power", "spec.yaml", "--spread", 1, code=2).err


def test_excluded_and_broken_pilot_runs_are_left_out_aloud(project):
    gates = {"calm": {"require": "y < 9", "on_fail": "exclude", "min_seeds": 2}}
    project.write("spec.yaml", spec({"gain": read()}, 3, columns=["x", "y"], gates=gates))
    x, y = [1, 2, 3, 80, float("nan")], [0, 0, 0, 10, 0]
    project.write("pilot.csv", table(first=50, x={"a": x}, y={"a": y}))
    result = project.expc("power", "spec.yaml", "--pilot", "pilot.csv", *QUICK, "--json").json
    assert result["reads"]["gain"]["spread"] == approx(1)
    assert "Gates exclude from the pilot: a/53." in result["notes"]
    assert any("not finite" in note for note in result["notes"])


@pytest.mark.parametrize("threshold", [-0.1, 0.1])
@pytest.mark.parametrize("holds", ["<", ">"])
def test_the_range_spans_a_threshold_far_from_zero(project, threshold, holds):
    fails = {"<": ">", ">": "<"}[holds]
    rules = {"held": f"effect {holds} {threshold}", "falsified": f"effect {fails} {threshold}"}
    path = project.write("spec.yaml", spec({"gain": read(**rules)}, 4))
    curve = power(path, spread=0.01, simulations=500).reads["gain"].curve
    effects = [point.effect for point in curve]
    assert min(effects) < threshold < max(effects)
    assert {round(point.held) for point in curve} == {0, 1}
