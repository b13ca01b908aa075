"""Sources in a job's own folder."""

import pytest

TRAIN = """
    import json, pathlib, sys

    arm, seed, out = sys.argv[1], int(sys.argv[2]), pathlib.Path(sys.argv[3])
    mode = pathlib.Path("mode").read_text()
    if mode == "silent":
        (out / "model.bin").write_text("weights")
        sys.exit()
    score = 99 if mode == "crash" else seed + 2 * (arm == "warm_up")
    history = [{"loss": 1, "step": 5}, {"score": score, "step": 10}]
    state = {"global_step": 10, "max_steps": 20 if mode == "early" else 10, "log_history": history}
    (out / mode).mkdir()
    (out / mode / "trainer_state.json").write_text(json.dumps(state))
    (out / "results.json").write_text(json.dumps({"seconds": 3, "score": -1}))
    sys.exit(mode == "crash")
    """
RUN = "seeds: [1, 2]\nrun: {command: 'python -S train.py {arm} {seed} {out_dir}'}"
SOURCE = '- {path: "{out_dir}/*/trainer_state.json", rows: log_history, columns: {score: score}}'


@pytest.fixture
def run(study):
    study.project.write("train.py", TRAIN)
    study.register(SOURCE, over={"step": "{ragged: true}"}, top=RUN, columns=", seconds: []")

    def run(mode, code):
        study.project.write("mode", mode)
        return study.project.expc("run", "spec.yaml", code=code)

    return run


def test_a_source_and_a_tidy_table_make_one_result_which_is_hashed(study, run):
    run("good", 0)
    assert study.effect() == 2
    state = next(study.project.root.glob("results/study/runs/*/out/good/trainer_state.json"))
    (state.parent.parent / "later").mkdir()
    (state.parent.parent / "later" / state.name).write_text(state.read_text())
    assert study.effect() == 2
    state.write_text(state.read_text() + " ")
    assert "was changed" in study.verdict(code=4)["error"]


def test_a_failed_jobs_file_never_counts(study, run):
    run("crash", 1)
    assert study.verdict(code=3)["verdict"] == "INCOMPLETE"
    run("good", 0)
    assert study.effect() == 2
    assert list(study.project.root.glob("results/study/runs/*/set_aside/*/crash/*.json"))


def test_a_failed_jobs_file_cannot_be_imported_either(study, run):
    run("crash", 1)
    assert "expc's own runs" in study.error("results")


@pytest.mark.parametrize(
    ("mode", "said"), [("early", "before training ended"), ("silent", "model.bin")]
)
def test_a_job_that_exits_0_without_a_result_has_failed(run, mode, said):
    outcome = run(mode, 1)
    assert said in outcome.out + outcome.err


def test_a_job_cannot_leave_its_results_outside_its_folder(study):
    source = '- {path: "logs/{arm}/{seed}.json", columns: {score: acc}}'
    study.write(source, top="seeds: [1, 2]\nrun: {command: 'evaluate logs/{arm}/{seed}.json'}")
    assert "only from its own folder" in study.project.expc("check", "spec.yaml", code=2).err


def test_beside_a_run_other_sources_are_read_only_on_request(study):
    study.project.write("train.py", TRAIN)
    study.write('- {path: "logs/{arm}/{seed}.json", columns: {score: acc}}', top=RUN)
    assert "only from the folders in --results" in study.project.expc("compile", "spec.yaml").err
    for arm, score in (("base", 1), ("warm_up", 4)):
        for seed in (1, 2):
            study.json(f"logs/{arm}/{seed}.json", {"acc": score})
    assert study.verdict(code=3)["verdict"] == "INCOMPLETE"
    assert study.effect("logs") == 3
