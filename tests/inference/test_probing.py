import pytest
from inference.studies import read, spec


@pytest.mark.parametrize(
    ("held", "falsified", "refusal"),
    [
        ("b >= a + 0.02", "b <= a", None),
        ("b >= a - 0.02", "b <= a", "can both be true"),
        ("abs(effect - (1 - paper) * 100) <= 0.5", "effect < 0", None),
        ("abs(effect - (1 - paper) * 100) <= 0.5", "effect > 1", "can both be true"),
        ("abs(2 ** effect - 20) <= 0.5", "effect < 0", None),
        ("abs(effect) < paper - 1", "effect > 5", "can never be true"),
        ("ci_low >= 0.02", "ci_high <= 0.02", None),
        ("ci_low >= 0.01", "ci_high <= 0.02", "can both be true"),
    ],
)
def test_rules_are_refused_only_for_cases_that_can_happen(project, held, falsified, refusal):
    reads = {"r": read({"method": "t"}, held=held, falsified=falsified)}
    project.write("spec.yaml", spec(reads, 3, bands={"paper": 0.7313}))
    done = project.expc("check", "spec.yaml", code=2 if refusal else 0)
    assert (refusal or "is valid") in done.out + done.err
