import shutil


def test_judging_the_same_data_again_adds_nothing(finished):
    before = finished.ledger()
    assert [entry["kind"] for entry in before] == ["plan", "launch", "finished", "verdict"]
    for command in ("verdict", "run", "compile"):
        finished.expc(command, "spec.yaml")
    assert finished.ledger() == before


def test_deleting_generated_gives_no_clean_slate(finished):
    shutil.rmtree(finished.root / "generated")
    finished.edit("spec.yaml", "0.033", "0.05")
    finished.expc("compile", "spec.yaml", code=4)


def test_deleting_results_gives_no_clean_slate(finished):
    shutil.rmtree(finished.root / "results")
    finished.edit("spec.yaml", "0.033", "0.05")
    finished.expc("compile", "spec.yaml", code=4)


def test_running_again_until_it_holds_is_disclosed(study):
    study.write("luck", "0.4")
    assert study.expc("run", "spec.yaml", "--json").json["verdict"] == "FALSIFIED"
    shutil.rmtree(study.root / "results")
    study.write("luck", "0.6")
    verdict = study.expc("run", "spec.yaml", "--json").json
    assert verdict["verdict"] == "HELD"
    assert [each["verdict"] for each in verdict["earlier_verdicts"]] == ["FALSIFIED"]
    assert "2 runs had finished before, with other results" in verdict["warnings"][0]
    assert "on other data: FALSIFIED" in study.expc("verdict", "spec.yaml").out


def test_a_run_looked_at_by_hand_and_redone_is_disclosed(study):
    study.write("luck", "0.4")
    study.shell("bash", "generated/study/jobs/large-seed1.sh")
    shutil.rmtree(study.root / "results")
    study.write("luck", "0.6")
    assert "large-seed1" in study.expc("run", "spec.yaml", "--json").json["warnings"][0]


def test_deleting_the_ledger_while_results_remain_is_refused(finished):
    (finished.root / "spec.ledger.jsonl").unlink()
    refusal = finished.expc("compile", "spec.yaml", code=4).err
    assert "results/study holds results" in refusal
    assert "restore that ledger" in refusal
    (finished.root / "results/study/owner.json").unlink()
    finished.expc("compile", "spec.yaml", code=4)
    assert not (finished.root / "spec.ledger.jsonl").exists()


def test_cutting_the_ledger_back_to_before_the_launch_is_refused(finished):
    ledger = finished.root / "spec.ledger.jsonl"
    ledger.write_text(ledger.read_text().splitlines()[0])
    finished.edit("spec.yaml", "0.033", "0.05")
    assert "has no record of" in finished.expc("compile", "spec.yaml", code=4).err


def test_a_copy_of_the_spec_with_the_same_id_is_refused(finished):
    shutil.rmtree(finished.root / "results")
    finished.write("specs/again.yaml", (finished.root / "spec.yaml").read_text())
    refusal = finished.expc("compile", "specs/again.yaml", code=4).err
    assert "`study` is already registered in spec.ledger.jsonl" in refusal
    assert "choose a new `id`" in refusal


def test_a_new_id_in_the_same_file_is_refused(finished):
    finished.edit("spec.yaml", "id: study", "id: study2")
    assert "id cannot change" in finished.expc("amend", "spec.yaml", "--reason", "x", code=4).err


def test_a_spec_can_be_renamed_with_its_ledger(finished):
    (finished.root / "spec.yaml").rename(finished.root / "new.yaml")
    (finished.root / "spec.ledger.jsonl").rename(finished.root / "new.ledger.jsonl")
    assert finished.expc("verdict", "new.yaml", "--json").json["verdict"] == "HELD"


def test_an_edited_table_is_refused(finished):
    table = next(finished.root.glob("results/study/runs/large-seed1*/out/results.json"))
    finished.edit(table, "0.54", "0.99")
    assert "changed or removed" in finished.expc("verdict", "spec.yaml", code=4).err
