import os
import shutil
import sys

import pytest
from jobs_support import RUNS, SMOKE, Study


def by_hand(study, run, code=0):
    return study.shell(f"generated/study/jobs/{run}.sh", code=code)


def test_a_main_script_waits_for_the_smoke_run(study):
    study.register(SMOKE)
    assert "the smoke run b-seed1 has not finished" in by_hand(study, "a-seed1", code=1).err
    assert study.kinds() == ["plan"]
    for run in ("b-seed1", "a-seed1", "a-seed1"):
        by_hand(study, run)
    assert study.started() == ["b-seed1", "a-seed1"]
    study.run()
    assert sorted(study.started()) == RUNS


def test_a_main_script_refuses_after_a_failed_smoke_gate(study):
    study.register(SMOKE).hook("b-seed1", "score=0.1")
    for run in ("b-seed1", "a-seed1", "b-seed1"):
        assert "did not pass its gates" in by_hand(study, run, code=4).err
    assert study.started() == ["b-seed1"]


def test_a_script_fails_when_its_job_does(study):
    study.register().hook("a-seed1", "exit 0")
    assert "wrote no table" in by_hand(study, "a-seed1", code=1).err


def test_scripts_run_from_any_folder_and_need_no_spec(tmp_path):
    study = Study(tmp_path / "it's a $project").register()
    study.write("spec.yaml", "no longer: [yaml")
    elsewhere = Study(tmp_path)
    elsewhere.shell(study.root / "generated/study/jobs/a-seed1.sh")
    copy = shutil.copy(study.root / "generated/study/jobs/a-seed2.sh", tmp_path)
    given = {"EXPC_ROOT": str(study.root), "EXPC_PYTHON": sys.executable, "PATH": os.defpath}
    elsewhere.shell(copy, env=given | {"CUDA_VISIBLE_DEVICES": "0,1"})
    assert list(study.states().values()) == ["done", "done", "pending", "pending"]
    (attempt,) = study.attempts("a-seed2")
    assert attempt["gpu_seconds"] == pytest.approx(2 * attempt["wall_seconds"])


def test_a_script_of_an_earlier_plan_refuses(study):
    study.register()
    old = shutil.copy(study.root / "generated/study/jobs/a-seed1.sh", study.root / "old.sh")
    study.edit("job.sh", "0.75", "0.8")
    assert "job.sh is not what was registered" in by_hand(study, "a-seed1", code=4).err
    study.expc("compile", "spec.yaml")
    said = study.shell(old, code=4, env=os.environ | {"EXPC_ROOT": str(study.root)}).err
    assert "the plan no longer has this a-seed1" in said and not study.started()


def test_scripts_depend_on_neither_the_folder_nor_the_resources(tmp_path):
    one = Study(tmp_path / "one").register(SMOKE)
    two = Study(tmp_path / "two").register(SMOKE, gpus=8, time="3h", setup="module load x")
    first, second = (
        {path.name: path.read_bytes() for path in each.root.glob("generated/study/jobs/*")}
        for each in (one, two)
    )
    assert first == second
    assert set(first) == {
        "smoke.sbatch",
        "runs.sbatch",
        "verdict.sbatch",
        *(f"{r}.sh" for r in RUNS),
    }


@pytest.mark.skipif(
    not shutil.which("shellcheck") and not os.environ.get("CI"), reason="no shellcheck"
)
def test_scripts_pass_shellcheck(study):
    study.register(SMOKE)
    assert study.shell("shellcheck", *study.root.glob("generated/study/jobs/*")).out == ""
