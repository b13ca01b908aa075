"""The JSON Schemas, the committed examples, and what `compile` writes."""

import json
import shutil

import jsonschema
import pytest
from ruamel.yaml import YAML

from expc.schemas.export import schema_files
from support import REPOSITORY

SPECS = sorted(path.name for path in REPOSITORY.glob("specs/*.yaml"))


def schema(name):
    return json.loads((REPOSITORY / f"schemas/{name}.schema.json").read_text(encoding="utf-8"))


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_the_schemas_are_current():
    for path, text in schema_files().items():
        assert path.read_text(encoding="utf-8") == text, "run `make generated`"


def test_every_key_has_a_description():
    for text in schema_files().values():
        document = json.loads(text)
        jsonschema.Draft202012Validator.check_schema(document)
        for model in [document, *document.get("$defs", {}).values()]:
            for key, details in model.get("properties", {}).items():
                assert details.get("description"), (model["title"], key)


@pytest.mark.parametrize("name", SPECS)
def test_shipped_specs_fit_the_schema(name):
    jsonschema.validate(YAML(typ="safe").load(REPOSITORY / "specs" / name), schema("spec"))


def test_the_schema_refuses_a_misspelt_key():
    spec = YAML(typ="safe").load(REPOSITORY / "specs/spirals.yaml")
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(spec | {"sedes": [1]}, schema("spec"))


@pytest.mark.parametrize("name", SPECS)
def test_examples_compile_to_what_is_committed(project, name):
    shutil.copytree(REPOSITORY / "specs", project.root / "specs")
    compiled = project.expc("compile", f"specs/{name}", "--json").json
    assert (compiled["state"], compiled["warnings"]) == ("registered", []), "run `make generated`"
    folder = f"generated/{compiled['id']}"
    assert contents(project.root / folder) == contents(REPOSITORY / folder)


def test_what_a_real_run_stores_fits_the_schemas(project):
    project.expc("init", "spec.yaml")
    project.expc("compile", "spec.yaml")
    jsonschema.validate(project.expc("run", "spec.yaml", "--json").json, schema("verdict"))
    for entry in project.ledger():
        jsonschema.validate(entry, schema("ledger"))
    for name, pattern in (("plan", "generated/*/plan.json"), ("run", "results/*/runs/*/run.json")):
        jsonschema.validate(json.loads(next(project.root.glob(pattern)).read_text()), schema(name))


def test_the_preregistration_gives_each_rule_in_words_and_symbols(project):
    shutil.copy(REPOSITORY / "tests/verdict/analysis_632.yaml", project.root / "spec.yaml")
    registration = project.expc("compile", "spec.yaml", "--json").json["registration"]
    text = (project.root / "generated/issue_632/PREREGISTRATION.md").read_text(encoding="utf-8")
    for expected in (
        registration,
        "A marker taught to one persona leaks unusually little",
        "| `far` (Far panel) |",
        "**HELD** if the size of the effect is at most 0.033: `abs(effect) <= band`",
        "**FALSIFIED** if the size of the effect is above 0.066: `abs(effect) > drift`",
        "Three seeds cannot resolve effects near 0.01.",
    ):
        assert expected in text


def test_users_text_stays_text(project):
    project.expc("init", "it's $(odd).yaml")
    project.edit("it's $(odd).yaml", "question: ", 'title: "<b>x</b> [y](z) \\e[2J"\nquestion: ')
    folder = project.expc("compile", "it's $(odd).yaml", "--json").json["generated"]
    text = (project.root / folder / "PREREGISTRATION.md").read_text(encoding="utf-8")
    assert r"\<b\>x\</b\> \[y\](z)" in text
    project.shell("bash", f"{folder}/jobs/plain-seed1.sh")
    screen = project.shell("python", f"{folder}/verdict.py", code=3).out
    assert "<b>x</b> [y](z) \\x1b[2J" in screen


def test_a_generated_verdict_script_of_an_earlier_plan_refuses(project):
    project.expc("init", "spec.yaml")
    project.expc("compile", "spec.yaml")
    old = project.write("generated/old/verdict.py", "")
    shutil.copy(project.root / "generated/spec/verdict.py", old)
    project.edit("spec.yaml", "[1, 2, 3, 4, 5]", "[1, 2]")
    project.expc("compile", "spec.yaml")
    assert "earlier plan" in project.shell("python", old, code=4).err
    assert not (project.root / "generated/spec/jobs/plain-seed5.sh").exists()


def test_init_overwrites_nothing(project):
    project.write("study.yaml", "mine")
    assert "already there" in project.expc("init", "study.yaml", code=2).err
    assert list(contents(project.root).values()) == [b"mine"]
