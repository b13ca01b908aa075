import json

import pytest
from jobs_support import RUNS, SMOKE, SPEC, until

import expc


def test_the_smoke_run_goes_alone_and_the_rest_together(study):
    study.register(SMOKE, max_parallel=3, time="60s")
    study.hook("b-seed1", "sleep 0.2; cp started.txt seen-by-smoke.txt")
    others = [run for run in RUNS if run != "b-seed1"]
    for run in others:  # each ends only once all three have begun
        study.hook(run, f"touch {run}; for r in {' '.join(others)}; do until_exists $r; done")
    outcome = study.run()
    assert study.lines("seen-by-smoke.txt") == ["b-seed1"]
    assert "[1/4] b-seed1 done in" in outcome.err and "[4/4]" in outcome.err
    assert "HELD" in outcome.out
    assert study.kinds() == ["plan", "launch", "finished", "verdict"]


def test_max_parallel_is_never_exceeded_and_runs_start_in_order(study):
    study.register(max_parallel=1)
    study.hook("all", "mkdir busy || exit 1; sleep 0.05; rmdir busy")
    study.run()
    assert study.started() == RUNS


def test_the_launch_is_in_the_ledger_before_a_job_starts(study):
    study.register().hook("all", """grep -q '"kind":"launch"' spec.ledger.jsonl || exit 1""")
    assert study.verdict()["verdict"] == "HELD"


def test_a_failed_smoke_gate_starts_nothing_else_however_often_it_is_tried(study):
    study.register(SMOKE).hook("b-seed1", "score=0.1")
    for _ in range(2):
        verdict = study.verdict(code=4)
        assert (verdict["verdict"], verdict["gates"]["sane"]["passed"]) == ("INVALID", False)
    assert study.started() == ["b-seed1"]


def test_a_smoke_run_that_crashes_starts_nothing_else(study):
    study.register(SMOKE).hook("b-seed1", "exit 3")
    assert "b-seed1: exited with status 3" in study.run(code=1).err
    assert study.started() == ["b-seed1"]


def test_a_gate_that_only_notes_lets_the_rest_start(study):
    study.register(SMOKE.replace("runs: smoke", "runs: smoke, on_fail: note"))
    study.hook("b-seed1", "score=0.1")
    assert study.verdict()["gates"]["sane"]["passed"] is False
    assert sorted(study.started()) == RUNS


def test_a_failure_shows_the_end_of_its_log_and_only_it_is_run_again(study):
    study.register()
    hook = study.hook("a-seed2", "seq 1001 1100; echo out of cheese >&2; exit 7")
    said = study.run(code=1).err
    assert "1 run failed: a-seed2" in said and "exited with status 7" in said
    assert "| 1100\n   | out of cheese" in said and "| 1001" not in said
    assert "verdict" not in study.kinds()
    hook.unlink()
    assert study.verdict()["reads"]["gain"]["effect"] == 0.25
    assert sorted(study.started()) == sorted([*RUNS, "a-seed2"])
    ledger = study.ledger()
    study.run()
    assert len(study.started()) == 5 and study.ledger() == ledger


def test_each_run_has_a_log_of_its_own(study):
    study.register().hook("all", 'echo "trouble in $run" >&2')
    study.run()
    for run in RUNS:
        command, *said = (study.folder(run) / "log.txt").read_text().splitlines()
        assert command.startswith(f"$ sh job.sh {run} ")
        assert said == [f"this is {run}", f"trouble in {run}"]


@pytest.fixture
def two_steps(study):
    study.register()
    study.write("train.sh", 'echo "$1" >> trained.txt; echo weights > "$2/model.bin"')
    steps = '["sh train.sh {arm}-seed{seed} {out_dir}", "sh job.sh {arm}-seed{seed} {out}"]'
    study.edit("spec.yaml", "sh job.sh {arm}-seed{seed} {out}", steps)
    study.expc("compile", "spec.yaml")
    return study


@pytest.mark.parametrize("failure", ["exit 1", "exit 0"])
def test_steps_resume_separately(two_steps, failure):
    hook = two_steps.hook("b-seed2", failure)
    two_steps.run(code=1)
    hook.unlink()
    ((left,),) = two_steps.verdict("--dry-run")["runs"].values()
    assert left[:3] == ["sh", "job.sh", "b-seed2"]
    two_steps.run()
    assert sorted(two_steps.lines("trained.txt")) == RUNS
    assert two_steps.started().count("b-seed2") == 2
    assert (two_steps.folder("b-seed2") / "out/model.bin").exists()


@pytest.mark.parametrize(
    ("hook", "reason"),
    [
        ("""printf '{"item": [1, 2], "sco' > "$out"; kill -9 $$""", "killed by signal 9"),
        ("table 0.1; kill -9 $$", "killed by signal 9"),
        ("table 0.1; exit 1", "exited with status 1"),
        ("exit 0", "exited 0, but it wrote no table"),
        (""": > "$out"; exit 0""", "not valid JSON"),
        ("""echo '{"item": 1, "score": 0.1}' > "$out"; exit 0""", "no row for 1 cell of `score`"),
        ("""echo '{"accuracy": 0.1}' > "$out"; exit 0""", "no row for 2 cells of `score`"),
    ],
)
def test_a_run_counts_only_once_it_has_exited_0_with_a_whole_table(study, hook, reason):
    study.register()
    file = study.hook("b-seed2", hook)
    assert reason in study.run(code=1).err
    assert study.states()["b-seed2"] == "failed"
    assert study.expc("verdict", "spec.yaml", "--json", code=3).json["verdict"] == "INCOMPLETE"
    file.unlink()
    assert study.verdict()["reads"]["gain"]["effect"] == 0.25


def test_the_table_of_a_failed_attempt_is_not_taken_for_the_next_one(study):
    study.register().hook("b-seed2", "table 0.1; exit 1")
    study.run(code=1)
    study.hook("b-seed2", "exit 0")
    assert "wrote no table" in study.run(code=1).err
    assert "0.1" in (study.folder("b-seed2") / "set_aside/attempt-1/results.json").read_text()


def test_a_record_emptied_by_a_power_cut_is_run_again(study):
    study.register().hook("b-seed2", "exit 1")
    study.run(code=1)
    (study.folder("b-seed2") / "run.json").write_text("")
    study.hook("b-seed2", "")
    assert study.verdict()["verdict"] == "HELD"


def test_a_program_that_is_not_there_is_a_failed_run(study):
    study.write("spec.yaml", SPEC.replace("sh job.sh", "no-such-program"))
    study.expc("compile", "spec.yaml")
    assert "could not start `no-such-program`: No such file" in study.run(code=1).err


def test_values_reach_the_job_as_they_were_written(study):
    awkward = """a b; touch hacked $(touch hacked) `x` * "q" 'r' {seed} \\ é"""
    study.write(
        "spec.yaml",
        f"""
        expc: 1
        id: study
        question: Do values arrive?
        arms: [no]
        run:
          command: python show.py {{lr}} {{text}} -f={{flag}} {{arm}} {{{{x}}}} {{params}} {{out}}
          params: {{lr: 1e-5, text: {json.dumps(awkward)}, flag: true, sizes: [1, 2]}}
        results: {{columns: [x]}}
        reads:
          x: {{measure: x, effect: no, held: effect > 0, falsified: effect <= 0}}
        """,
    )
    study.write(
        "show.py",
        """
        import json, sys
        *arguments, params, out = sys.argv[1:]
        json.dump([arguments, json.load(open(params))], open("got.txt", "w"))
        open(out, "w").write('{"x": 1}')
        """,
    )
    study.expc("compile", "spec.yaml")
    assert expc.run(study.root / "spec.yaml").verdict == "HELD"  # from another folder
    (lr, *others), params = json.loads((study.root / "got.txt").read_text())
    assert float(lr) == 0.00001 and others == [awkward, "-f=true", "no", "{x}"]
    assert params == {"lr": 0.00001, "text": awkward, "flag": True, "sizes": [1, 2]}
    assert not (study.root / "hacked").exists()


def test_a_dry_run_shows_the_commands_and_leaves_no_trace(study):
    study.register(SMOKE)
    before = sorted(study.root.rglob("*"))
    lines = study.run("--dry-run").out.splitlines()
    assert lines[0] == "b-seed1" and lines[1].startswith("  $ sh job.sh b-seed1 ")
    assert lines[-1] == "study: would start 4 runs"
    assert sorted(study.root.rglob("*")) == before and study.kinds() == ["plan"]
    study.run("--dry-run", "--expect", "HELD", code=2)
    study.run()
    assert study.run("--dry-run").out == "study: would start 0 runs; 4 already finished\n"


def test_status_tells_each_state(study):
    study.register(max_parallel=1)
    assert set(study.states().values()) == {"pending"}
    study.hook("a-seed2", "exit 5")
    study.hook("b-seed1", "until_exists go")
    running = study.start()
    expected = dict(zip(RUNS, ["done", "failed", "running", "pending"], strict=True))
    until(lambda: study.states() == expected)
    shown = study.expc("status", "spec.yaml").out
    assert f"exited with status 5 (results/study/runs/{study.folder('a-seed2').name}/log" in shown
    assert shown.endswith("study: 1 done, 1 failed, 1 running, 1 pending\n")
    study.write("go", "")
    assert running.wait() == 1
    assert "verdict" not in study.kinds()
