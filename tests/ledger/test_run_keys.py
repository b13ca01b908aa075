import json
import os

import numpy


def amend(project):
    project.expc("amend", "spec.yaml", "--reason", "A change.")


def test_one_models_scores_are_never_reported_as_anothers(finished):
    finished.edit("spec.yaml", "model: huge", "model: other")
    amend(finished)
    assert finished.expc("verdict", "spec.yaml", "--json", code=3).json["verdict"] == "INCOMPLETE"
    verdict = finished.expc("run", "spec.yaml", "--json").json
    assert sorted(finished.calls()[4:]) == ["other 1", "other 2"]
    assert round(verdict["reads"]["gain"]["effect"], 9) == -0.4
    assert round(verdict["original"]["reads"]["gain"]["effect"], 9) == 0.04
    assert len(finished.expc("status", "spec.yaml", "--json").json["set_aside"]) == 2


def test_a_changed_script_sets_every_run_aside_and_deletes_none(finished):
    finished.edit("job.sh", "0.54", "0.70")
    amend(finished)
    verdict = finished.expc("run", "spec.yaml", "--json").json
    assert len(finished.calls()) == 8
    assert round(verdict["reads"]["gain"]["effect"], 9) == 0.2
    assert len(list(finished.root.glob("results/study/runs/*/out/results.json"))) == 8


def test_a_one_item_trial_is_not_reused_as_the_full_run(study):
    study.edit("spec.yaml", "items: 3", "items: 1")
    study.edit("spec.yaml", "count: 3", "count: 1")
    study.expc("compile", "spec.yaml")
    study.expc("run", "spec.yaml")
    study.edit("spec.yaml", "count: 1", "count: 3")
    amend(study)  # the key is the same, but the tables are no longer whole
    study.expc("verdict", "spec.yaml", code=3)
    study.edit("spec.yaml", "items: 1", "items: 3")
    amend(study)
    study.expc("verdict", "spec.yaml", code=3)
    study.expc("run", "spec.yaml")
    assert len(study.calls()) == 8


def test_more_seeds_run_only_the_new_ones(finished):
    finished.edit("spec.yaml", "[1, 2]", "[1, 2, 3]")
    amend(finished)
    finished.expc("run", "spec.yaml")
    assert sorted(finished.calls()[4:]) == ["huge 3", "tiny 3"]


def test_a_file_that_a_job_writes_does_not_become_an_input(study):
    study.edit("spec.yaml", "{out}", "{out} calls.txt")
    study.expc("compile", "spec.yaml")
    study.expc("run", "spec.yaml")
    assert study.expc("compile", "spec.yaml", "--json").json["state"] == "registered"


def test_a_folder_is_pinned_without_its_bytecode(study):
    study.write("code/model.py", "x = 1")
    study.edit("spec.yaml", "  params: {items", "  inputs: [code]\n  params: {items")
    study.expc("compile", "spec.yaml")
    study.write("code/__pycache__/model.pyc", "anything")
    assert study.expc("check", "spec.yaml", "--json").json["state"] == "registered"
    study.write("code/other.py", "")
    assert study.expc("check", "spec.yaml", "--json").json["state"] == "changed"


def test_a_script_edited_during_the_launch_finishes_no_run(study):
    study.edit("job.sh", 'echo "$1', 'echo "# later" >> job.sh; echo "$1')
    study.expc("compile", "spec.yaml")
    assert "job.sh changed" in study.expc("run", "spec.yaml", code=1).err
    states = {run["state"] for run in study.expc("status", "spec.yaml", "--json").json["runs"]}
    assert "done" not in states


def records(project, arm):
    for path in project.root.glob(f"results/study/runs/{arm}-*/run.json"):
        yield path, json.loads(path.read_text())


def environment_of(project, record):
    name = record["attempts"][-1]["environment"][7:19]
    return json.loads((project.root / f"results/study/environments/{name}.json").read_text())


def test_each_attempt_records_where_it_ran(study, git):
    study.write(".gitignore", "calls.txt")
    commit = git.commit("Register")
    study.shell("bash", "generated/study/jobs/small-seed1.sh")
    study.write("notes.txt", "not committed")
    study.shell("bash", "generated/study/jobs/large-seed1.sh")
    (_, clean), (_, dirty) = next(records(study, "small")), next(records(study, "large"))
    environment = environment_of(study, clean)
    assert (environment["commit"], environment["dirty"]) == (commit, False)
    assert environment_of(study, dirty)["dirty"] is True
    assert environment["packages"]["numpy"] == numpy.__version__
    assert environment["hardware"]["cpu"]
    assert clean["attempts"][0]["wall_seconds"] > 0
    assert clean["attempts"][0]["gpu_seconds"] == 0


def test_the_verdict_warns_when_arms_ran_on_different_things(study):
    for arm, version, gpu in (("small", "1.0", "A100"), ("large", "2.0", "H100")):
        study.write(f"{arm}/trainer-{version}.dist-info/METADATA", "")
        study.write(f"{arm}/nvidia-smi", f"#!/bin/sh\necho '{gpu}, 550'").chmod(0o755)
        variables = {
            "PYTHONPATH": str(study.root / arm),
            "PATH": f"{study.root / arm}:{os.environ['PATH']}",
        }
        for seed in (1, 2):
            script = f"generated/study/jobs/{arm}-seed{seed}.sh"
            study.shell("bash", script, env=os.environ | variables)
    hardware, libraries = study.expc("verdict", "spec.yaml", "--json").json["warnings"]
    assert "differ in hardware" in hardware
    assert "large: H100, 550; small: A100, 550" in hardware
    assert "trainer (large: 2.0; small: 1.0)" in libraries


def test_arms_that_ran_alike_get_no_warning(finished):
    assert finished.expc("verdict", "spec.yaml", "--json").json["warnings"] == []


def test_runs_on_different_revisions_of_a_model_are_not_judged_together(finished):
    for arm in ("small", "large"):
        for path, record in records(finished, arm):
            path.write_text(json.dumps(record | {"identity": {"revision of the model": arm}}))
    verdict = finished.expc("verdict", "spec.yaml", "--json", code=4).json
    assert "differ in revision of the model" in verdict["problems"][0]["message"]


def test_a_file_named_deep_in_a_parameter_is_pinned(study):
    study.write("data.txt", "1")
    study.edit("spec.yaml", "items: 3}", "items: 3, data: {files: [data.txt]}}")
    study.edit("spec.yaml", "{out}", "{out} {params}")
    assert study.expc("compile", "spec.yaml", "--json").json["inputs"] == ["data.txt", "job.sh"]


def test_a_deleted_script_no_longer_matches_the_registration(finished):
    (finished.root / "job.sh").unlink()
    assert "job.sh" in finished.expc("verdict", "spec.yaml", code=4).err
