import pytest

SPEC = """
expc: 1
id: tables
question: Does warm-up help?
seeds: [42, 137]
arms:
  base: {label: No warm-up}
  warm: {label: Échauffement}
results:
  dimensions: {checkpoint: [0.5, 1.0]}
  columns: {val_score: [checkpoint], solved: []}
reads:
  gain:
    measure: mean(val_score, over=checkpoint) + solved
    effect: warm - base
    held: effect >= 1
    falsified: effect <= 0
"""

CLEAN = """\
arm,seed,checkpoint,val_score,solved
base,42,0.5,-0.25,0
base,42,1.0,0.75,0
base,137,0.5,0.5,1
base,137,1.0,1.0,1
warm,42,0.5,1.25,1
warm,42,1.0,1.75,1
warm,137,0.5,2.125,1
warm,137,1.0,2.875,1
"""


class Study:
    """A registered spec, with a clean table whose effect is (2.5 + 3.5)/2 - (0.25 + 1.75)/2."""

    clean, spec, effect = CLEAN, SPEC, 2.0

    def __init__(self, project):
        self.project = project
        project.write("spec.yaml", SPEC)
        project.expc("compile", "spec.yaml")
        self.digest = self.verdict("clean.csv", CLEAN)["data"]

    def _judge(self, name, content, code):
        if content is not None:
            content = content.encode() if isinstance(content, str) else content
            (self.project.root / name).write_bytes(content)
        return self.project.expc("verdict", "spec.yaml", "--results", name, "--json", code=code)

    def verdict(self, name, content=None, code=0):
        return self._judge(name, content, code).json

    def error(self, name, content=None):
        return self._judge(name, content, 2).json["error"]

    def assert_same(self, name, content=None):
        verdict = self.verdict(name, content)
        assert verdict["reads"]["gain"]["effect"] == self.effect
        assert verdict["data"] == self.digest


@pytest.fixture
def study(project):
    return Study(project)
