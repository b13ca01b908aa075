import json
import shutil

FOLLOW_UP = """
expc: 1
id: follow_up
extends: spec.yaml
question: Does another model score lower than the small one?
arms:
  base:
    params: {model: tiny}
    reuse: {spec: spec.yaml, arm: small}
  rival: {params: {model: other}}
reads:
  loss:
    measure: mean(score, over=item)
    effect: base - rival
    held: effect >= band
    falsified: effect <= 0
"""


def test_a_follow_up_reuses_a_finished_arm_without_running_it(finished):
    finished.write("next.yaml", FOLLOW_UP)
    finished.expc("compile", "next.yaml")
    verdict = finished.expc("run", "next.yaml", "--json").json
    assert sorted(finished.calls()[4:]) == ["other 1", "other 2"]
    assert round(verdict["reads"]["loss"]["effect"], 9) == 0.4
    assert "before this plan" in finished.expc("verdict", "next.yaml").out
    states = [run["state"] for run in finished.expc("status", "next.yaml", "--json").json["runs"]]
    assert states == ["reused", "reused", "done", "done"]
    finished.expc("verify", "next.yaml")


def test_reuse_is_refused_unless_the_keys_match(finished):
    finished.write("next.yaml", FOLLOW_UP.replace("model: tiny", "model: huge"))
    assert "params.model: tiny → huge" in finished.expc("check", "next.yaml", code=2).err
    finished.write("next.yaml", FOLLOW_UP + "seeds: [1, 2, 3]\n")
    assert "no run with that seed" in finished.expc("check", "next.yaml", code=2).err
    finished.write("next.yaml", FOLLOW_UP)
    finished.edit("job.sh", "0.50", "0.51")
    assert "job.sh differs" in finished.expc("check", "next.yaml", code=2).err


def test_reuse_is_refused_until_the_runs_have_finished(study):
    study.write("next.yaml", FOLLOW_UP)
    assert "has not finished" in study.expc("check", "next.yaml", code=2).err


def test_reused_runs_are_pinned_by_hash(finished):
    finished.write("next.yaml", FOLLOW_UP)
    finished.expc("compile", "next.yaml")
    finished.expc("run", "next.yaml")
    shutil.rmtree(finished.root / "results/study/runs")
    assert "reused run" in finished.expc("run", "next.yaml", code=None).err
    # The same key, but this time the rows come out in another order.
    finished.write("bin/seq", "#!/bin/sh\necho 3 2").chmod(0o755)
    script = "PATH=$PWD/bin:$PATH expc run spec.yaml"
    finished.shell("sh", "-c", script)
    assert (
        "runs are not those that were pinned" in finished.expc("verdict", "next.yaml", code=4).err
    )


def plan_of(project, name):
    project.expc("compile", f"{name}.yaml")
    return json.loads((project.root / "generated/follow_up/plan.json").read_text())


def test_mappings_merge_lists_replace_and_null_removes(study):
    study.edit("spec.yaml", "  band: 0.033", "  band: 0.033\n  spare: 1\nconfidence: HIGH")
    child = FOLLOW_UP.replace("    reuse: {spec: spec.yaml, arm: small}\n", "")
    study.write("next.yaml", child + "seeds: [7]\nbands: {spare: null, wide: 2 * band}\n")
    plan = plan_of(study, "next")
    assert list(plan["bands"]) == ["band", "wide"]
    assert plan["arms"]["base"]["seeds"] == [7]
    assert list(plan["arms"]) == ["base", "rival"]
    assert "confidence" not in plan


def test_a_change_to_the_parent_is_a_change_to_the_child(finished):
    finished.write("next.yaml", FOLLOW_UP)
    finished.expc("compile", "next.yaml")
    finished.expc("run", "next.yaml")
    finished.edit("spec.yaml", "0.033", "0.5")
    assert "band: 0.033 → 0.5" in finished.expc("verdict", "next.yaml", code=4).err


def test_an_inherited_mistake_is_located_in_the_parent(study):
    study.edit("spec.yaml", "0.033", "2 * bnd")
    study.write("next.yaml", FOLLOW_UP)
    assert (
        "spec.yaml:15:13: error: unknown name `bnd`" in study.expc("check", "next.yaml", code=2).err
    )


def test_specs_cannot_extend_each_other_in_a_circle(study):
    study.edit("spec.yaml", "seeds:", "extends: next.yaml\nseeds:")
    study.write("next.yaml", FOLLOW_UP)
    assert "in a circle" in study.expc("check", "next.yaml", code=2).err


def test_reuse_does_not_hide_the_parents_second_try(finished):
    shutil.rmtree(finished.root / "results")
    finished.write("luck", "0.9")
    finished.expc("run", "spec.yaml")
    finished.write(
        "next.yaml", FOLLOW_UP.replace("tiny", "huge").replace("arm: small", "arm: large")
    )
    finished.expc("compile", "next.yaml")
    assert "had finished before" in finished.expc("run", "next.yaml", "--json").json["warnings"][0]
