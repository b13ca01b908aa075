"""What YAML 1.1 gets wrong, and what must not change a registration."""

import io
import json
import random

import pytest
from ruamel.yaml import YAML

from support import REPOSITORY

SPEC = """
expc: 1
id: 2027
question: 12:00:00
seeds: [1]
arms: [no, off]
run:
  command: train {params} {seed} {out}
  params: {lr: 1e-5, steps: 1_000, whole: 1.0, day: 2027-01-02, answer: yes, flag: true, none: ~}
results: {columns: [x]}
reads:
  first: &rule
    measure: x
    effect: off - no
    held: effect > 1
    falsified: effect < 0
  second:
    <<: *rule
    held: effect > 2
"""


def test_scalars_follow_yaml_1_2(project):
    project.write("spec.yaml", SPEC)
    project.expc("compile", "spec.yaml")
    plan = json.loads((project.root / "generated/2027/plan.json").read_text())
    assert list(plan["arms"]) == ["no", "off"]
    assert plan["question"] == "12:00:00"
    assert json.dumps(plan["job"]["params"]) == (
        '{"lr": 1e-05, "steps": 1000, "whole": 1.0, "day": "2027-01-02", "answer": "yes", '
        '"flag": true, "none": null}'
    )


def test_a_merged_key_can_be_overridden(project):
    verdict = project.judge(SPEC, "arm,seed,x\nno,1,0\noff,1,1.5")
    assert [read["verdict"] for read in verdict["reads"].values()] == ["HELD", "PARTIAL"]


def shuffled(value, rng):
    if isinstance(value, dict):
        return {key: shuffled(value[key], rng) for key in rng.sample(list(value), len(value))}
    return [shuffled(item, rng) for item in value] if isinstance(value, list) else value


def rewritten(text, rng):
    """The same meaning, with other key order, quoting, layout, comments and line ends."""
    yaml = YAML(typ="safe", pure=True)
    data = shuffled(yaml.load(text), rng)
    if rng.random() < 0.3:
        return json.dumps(data, indent=1, ensure_ascii=False)
    yaml.default_flow_style, yaml.width = rng.choice([False, None]), 10_000
    yaml.sort_base_mapping_type_on_output = False
    yaml.dump(data, stream := io.StringIO())
    lines = []
    for line in stream.getvalue().splitlines():
        lines += [f"# note {rng.random()}"] * (line[:1].isalpha() and rng.random() < 0.5) + [line]
    return rng.choice(["\n", "\r\n"]).join(lines)


@pytest.mark.parametrize("seed", range(12))
def test_order_and_comments_change_neither_hash_nor_verdict(project, seed):
    def judge(folder, spec, tables):
        project.write(f"{folder}/spec.yaml", "").write_bytes(spec.encode())
        for name, lines in tables.items():
            project.write(f"{folder}/tables/{name}", "\n".join(lines))
        project.expc("compile", f"{folder}/spec.yaml")
        options = ["--results", f"{folder}/tables", "--json"]
        return project.expc("verdict", f"{folder}/spec.yaml", *options).json

    rng = random.Random(seed)
    spec = (REPOSITORY / "tests/verdict/analysis_632.yaml").read_text(encoding="utf-8")
    published = REPOSITORY.glob("specs/issue_632/published/*.csv")
    tables = {path.name: path.read_text().splitlines() for path in published}
    mixed = {name: [rows[0], *rng.sample(rows[1:], len(rows) - 1)] for name, rows in tables.items()}
    assert judge("a", spec, tables) == judge("b", rewritten(spec, rng), mixed)


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("effect > 1\n", "(effect)>1.0\n", True),
        ("measure: x", "measure: x(seed=[1], arm=[no, off])", False),
        ("effect > 1\n", "effect > 1.0000001\n", False),
        ("whole: 1.0", "whole: 1", False),
        ("{seed} {out}", "{seed}   '{out}'", True),
        ("12:00:00", "12:00:01", False),
    ],
)
def test_the_hash_follows_meaning(project, old, new, same):
    project.write("spec.yaml", SPEC)
    before = project.expc("check", "spec.yaml", "--json").json["registration"]
    project.edit("spec.yaml", old, new)
    assert (project.expc("check", "spec.yaml", "--json").json["registration"] == before) == same
