import numpy as np
import pytest
from inference.studies import interval, normal, read, spec, table
from pytest import approx
from scipy import stats

TASKS = {"task": [0, 1, 2, 3]}
VALUES = normal(1, a=(6, 4), b=(6, 4))
VALUES["b"] += [2.5, 0, 1.8, 1.7]
WELCH = stats.ttest_ind(VALUES["b"], VALUES["a"], equal_var=False)


def holm(p):
    steps = [(len(p) - sum(other < own for other in p)) * own for own in p]
    return [min(1, max(s for s, other in zip(steps, p, strict=True) if other <= own)) for own in p]


ADJUSTED = {
    "holm": holm,
    "bonferroni": lambda p: np.minimum(1, len(p) * np.array(p)),
    "bh": stats.false_discovery_control,
}


def split_family(adjust, **second):
    inference = {"method": "t", "adjust": adjust, "family": "all_tasks"}
    return {
        "one": read(inference, measure="x(task=0)"),
        "rest": read(inference, measure="x(task=[1, 2, 3])", each="task", **second),
    }


@pytest.mark.parametrize("adjust", ADJUSTED)
@pytest.mark.parametrize("is_split", [False, True])
def test_p_is_adjusted_and_intervals_are_bonferronis(project, adjust, is_split):
    whole = {"r": read({"method": "t", "adjust": adjust}, each="task")}
    text = spec(split_family(adjust) if is_split else whole, 6, TASKS)
    members = project.judge(text, table(["seed", "task"], x=VALUES))["reads"].values()
    assert [member["p"] for member in members] == approx(ADJUSTED[adjust](WELCH.pvalue))
    bounds = np.transpose(WELCH.confidence_interval(1 - 0.05 / 4))
    assert np.array([interval(member) for member in members]) == approx(bounds)


def test_reads_outside_a_family_are_not_adjusted(project):
    reads = split_family("holm") | {"free": read({"method": "t"}, each="task")}
    members = project.judge(spec(reads, 6, TASKS), table(["seed", "task"], x=VALUES))["reads"]
    assert [members[f"free[{task}]"]["p"] for task in range(4)] == approx(WELCH.pvalue)


@pytest.mark.parametrize("adjust", ADJUSTED)
def test_a_family_keeps_its_size_when_members_are_missing(project, adjust):
    text = spec(split_family(adjust, role="secondary"), 6, TASKS)
    first_task = {arm: values[:, :1] for arm, values in VALUES.items()}
    members = project.judge(text, table(["seed", "task"], x=first_task))["reads"]
    assert members["one"]["p"] == approx(4 * WELCH.pvalue[0])
    assert (members["rest[1]"]["verdict"], members["rest[1]"]["p"]) == ("INCOMPLETE", None)
