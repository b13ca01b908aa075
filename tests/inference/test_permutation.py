import numpy as np
import pytest
from inference.studies import figures, normal, read, spec, table
from pytest import approx
from scipy import stats

PERMUTATION = {"method": "permutation"}
SUMMARIES = {
    "mean": np.mean,
    "median": np.median,
    "iqm": lambda x, axis: stats.trim_mean(x, 0.25, axis),
}


@pytest.mark.parametrize("summary", SUMMARIES)
@pytest.mark.parametrize("sides", ["two", "greater", "less"])
@pytest.mark.parametrize("sizes", [(7, 7), (4, 7), (7, 4)], ids=["paired", "4-7", "7-4"])
def test_the_exact_test_agrees_with_scipy(project, summary, sides, sizes):
    paired, of = sizes[0] == sizes[1], SUMMARIES[summary]
    # Whole numbers tie exactly in scipy; expc is given tenths, whose sums differ by rounding.
    whole = {arm: np.round(5 * x) for arm, x in normal(1, a=sizes[0], b=sizes[1]).items()}
    expected = stats.permutation_test(
        [whole["b"], whole["a"]],
        lambda b, a, axis: np.round(of(b, axis=axis) - of(a, axis=axis), 9),
        permutation_type="samples" if paired else "independent",
        alternative="two-sided" if sides == "two" else sides,
    )
    values = {arm: x / 10 + 0.7 for arm, x in whole.items()}
    inference = PERMUTATION | {"sides": sides, "paired": paired}
    member = figures(project, inference, values, summary=summary)
    assert (member["p"], member["ci_low"]) == (approx(expected.pvalue), None)


def test_ten_against_ten_is_still_exact(project):
    values = {"a": np.arange(10), "b": np.arange(10) + 20}
    assert figures(project, PERMUTATION, values)["p"] == approx(2 / 184_756)


@pytest.mark.parametrize("paired", [False, True])
def test_random_arrangements_estimate_p_and_never_give_zero(project, paired):
    values = normal(2, a=60, b=60)
    values["b"] += 0.3
    reads = {
        "near": read(PERMUTATION | {"paired": paired}),
        "far": read(PERMUTATION | {"paired": paired, "sides": "greater"}, measure="y"),
    }
    data = table(x=values, y={"a": values["a"], "b": values["b"] + 50})
    members = project.judge(spec(reads, 60, columns=["x", "y"]), data)["reads"]
    expected = (stats.ttest_rel if paired else stats.ttest_ind)(values["b"], values["a"])
    assert members["near"]["p"] == approx(expected.pvalue, abs=0.02)
    assert members["far"]["p"] == approx(1 / 10_001)


@pytest.mark.parametrize("function", ["pearson", "spearman"])
@pytest.mark.parametrize("shuffled", ["distance", "leak", "x"])
def test_a_shuffled_correlation_agrees_with_scipy(project, function, shuffled):
    distance, x = normal(3, distance=9, x=(3, 9)).values()
    project.write(
        "d.csv", "item,distance\n" + "".join(f"{i},{d}\n" for i, d in enumerate(distance))
    )
    statistic = f"{function}(distance(item=kept), leak(item=kept), over=item)"
    text = spec(
        {"r": read(PERMUTATION | {"shuffle": shuffled}, statistic=statistic)},
        {"a": 3},
        {"item": list(range(9))},
        panels={"kept": list(range(3, 9))},
        covariates={"distance": {"file": "d.csv", "over": ["item"]}},
        measures={"leak": "mean(x(arm=a), over=seed)"},
    )
    member = project.judge(text, table(["seed", "item"], x={"a": x}))["reads"]["r"]
    pair = [distance[3:], x.mean(axis=0)[3:]]
    pair = [stats.rankdata(each) for each in pair] if function == "spearman" else pair
    expected = stats.permutation_test(
        pair[:1],
        lambda d, axis: stats.pearsonr(d, pair[1], axis=axis)[0],
        permutation_type="pairings",
    )
    assert (member["effect"], member["p"]) == approx((expected.statistic, expected.pvalue))


def test_many_units_are_shuffled_at_random(project):
    x, y = normal(4, x=50, y=50).values()
    y += 0.2 * x
    statistic = "slope(x(arm=a), y(arm=a), over=seed)"
    reads = {"r": read(PERMUTATION | {"shuffle": "y"}, statistic=statistic)}
    text = spec(reads, {"a": 50}, columns=["x", "y"])
    member = project.judge(text, table(x={"a": x}, y={"a": y}))["reads"]["r"]
    assert member["p"] == approx(stats.pearsonr(x, y).pvalue, abs=0.02)
