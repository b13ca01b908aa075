import pytest


def test_a_spec_is_frozen_anew_until_results_are_seen(study):
    study.edit("spec.yaml", "0.033", "0.05")
    assert "freeze it anew" in study.expc("run", "spec.yaml", code=4).err
    assert "band: 0.033 → 0.05" in study.expc("compile", "spec.yaml").out
    verdict = study.expc("run", "spec.yaml", "--json").json
    assert (verdict["verdict"], verdict["original"], verdict["amendments"]) == ("PARTIAL", None, [])


@pytest.mark.parametrize("command", ["compile", "run", "verdict", "report"])
def test_a_changed_spec_is_refused_after_results(finished, command):
    before = finished.ledger()
    finished.edit("spec.yaml", "0.033", "0.05")
    refusal = finished.expc(command, "spec.yaml", code=4).err
    assert "band: 0.033 → 0.05" in refusal
    assert "expc amend spec.yaml --reason" in refusal
    assert finished.ledger() == before


@pytest.mark.parametrize(
    ("old", "new", "difference"),
    [
        ("effect >= band", "effect > band", "reads.gain.held: effect >= band → effect > band"),
        ("[1, 2]", "[1, 2, 3]", "seeds: [1, 2] → [1, 2, 3]"),
        ("items: 3", "items: 3.0", "run.params.items: 3 → 3.0"),
        ("items: 3", "items: '3'", 'run.params.items: 3 → "3"'),
        ("model: huge", "model: vast", "arms.large.params.model: huge → vast"),
        ("sh job.sh", "bash job.sh", "run.command: sh job.sh {model}"),
        ("higher?", "lower?", 'question: "Does the large model score higher?" → '),
        ("bands:", "confidence: HIGH\nbands:", "confidence: added, HIGH"),
    ],
)
def test_differences_are_of_meaning(finished, old, new, difference):
    finished.edit("spec.yaml", old, new)
    assert difference in finished.expc("compile", "spec.yaml", code=4).err


@pytest.mark.parametrize("command", ["compile", "run", "verdict"])
def test_a_changed_script_is_refused_after_results(finished, command):
    finished.edit("job.sh", "0.54", "0.99")
    assert "job.sh: the pinned content changed" in finished.expc(command, "spec.yaml", code=4).err


def test_generated_scripts_refuse_a_changed_input_too(finished):
    finished.edit("job.sh", "0.54", "0.99")
    assert "job.sh" in finished.shell("python", "generated/study/verdict.py", code=4).err


def test_reading_a_table_counts_as_seeing_results(study):
    study.write("t.csv", "arm,seed,item,score\nsmall,1,1,0.5\n")
    study.expc("verdict", "spec.yaml", "--results", "t.csv", code=3)
    study.edit("spec.yaml", "0.033", "0.05")
    study.expc("compile", "spec.yaml", code=4)


def test_a_verdict_on_nothing_does_not(study):
    study.expc("verdict", "spec.yaml", code=3)
    study.expc("status", "spec.yaml")
    study.edit("spec.yaml", "0.033", "0.05")
    study.expc("compile", "spec.yaml")


def test_resources_and_line_ends_are_not_a_change(finished):
    finished.edit("spec.yaml", "bands:", "resources: {max_parallel: 1}\n# a comment\nbands:")
    for name in ("spec.yaml", "job.sh", "spec.ledger.jsonl"):
        path = finished.root / name
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert finished.expc("compile", "spec.yaml", "--json").json["state"] == "registered"
    assert finished.expc("verify", "spec.yaml", "--json").json["verdict"] == "HELD"


def test_an_amendment_shows_both_verdicts_and_reruns_nothing(finished):
    first = finished.ledger()[0]["registration"]
    finished.edit("spec.yaml", "0.033", "0.05")
    finished.expc("amend", "spec.yaml", "--reason", "Noise is larger than we thought.")
    verdict = finished.expc("run", "spec.yaml", "--json").json
    assert len(finished.calls()) == 4
    assert verdict["verdict"] == "PARTIAL"
    assert (verdict["original"]["verdict"], verdict["original"]["registration"]) == ("HELD", first)
    assert verdict["amendments"][0]["changes"] == ["band: 0.033 → 0.05"]
    screen = finished.expc("verdict", "spec.yaml").out
    assert f"Under the original plan ({first[7:19]}): HELD" in screen
    for text in (screen, (finished.root / "generated/study/PREREGISTRATION.md").read_text()):
        assert "Noise is larger than we thought." in text


def test_expect_needs_the_original_verdict_too(finished):
    finished.expc("verdict", "spec.yaml", "--expect", "HELD")
    finished.expc("verdict", "spec.yaml", "--expect", "PARTIAL", code=1)
    finished.edit("spec.yaml", "0.033", "0.05")
    finished.expc("amend", "spec.yaml", "--reason", "Wider.")
    refusal = finished.expc("verdict", "spec.yaml", "--expect", "PARTIAL", code=1).err
    assert "under the original plan is HELD" in refusal


def test_the_original_stays_the_plan_from_before_results(finished):
    for old, new in (("0.033", "0.05"), ("0.05", "0.06")):
        finished.edit("spec.yaml", old, new)
        finished.expc("amend", "spec.yaml", "--reason", f"To {new}.")
    verdict = finished.expc("verdict", "spec.yaml", "--json").json
    assert verdict["original"]["verdict"] == "HELD"
    assert [each["reason"] for each in verdict["amendments"]] == ["To 0.05.", "To 0.06."]


def test_the_original_plan_judges_only_its_own_seeds_of_a_table(study):
    rows = [("small", 1, 0.5), ("small", 2, 0.5), ("large", 1, 0.4), ("large", 2, 0.4)]

    def judge(rows):
        lines = [f"{arm},{seed},{item},{x}" for arm, seed, x in rows for item in (1, 2, 3)]
        study.write("t.csv", "\n".join(["arm,seed,item,score", *lines]))
        return study.expc("verdict", "spec.yaml", "--results", "t.csv", "--json").json

    assert judge(rows)["verdict"] == "FALSIFIED"
    study.edit("spec.yaml", "[1, 2]", "[1, 2, 3]")
    study.expc("amend", "spec.yaml", "--reason", "One more seed.")
    verdict = judge([*rows, ("small", 3, 0.0), ("large", 3, 0.9)])
    assert (verdict["verdict"], verdict["original"]["verdict"]) == ("HELD", "FALSIFIED")


def test_there_must_be_something_to_amend_and_a_reason(study):
    assert "nothing to amend" in study.expc("amend", "spec.yaml", "--reason", "x", code=2).err
    study.edit("spec.yaml", "0.033", "0.05")
    assert "expc compile" in study.expc("amend", "spec.yaml", "--reason", "x", code=2).err
    assert "needs a reason" in study.expc("amend", "spec.yaml", "--reason", " ", code=2).err
