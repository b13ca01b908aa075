"""Random expressions on random tables with gaps, each also worked out with pandas and scipy."""

import itertools
import operator
import random
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats

LEVELS = {"arm": ["a", "b"], "seed": [1, 2, 3], "task": ["p", "q", "r", "s", "t"], "k": [1, 2, 4]}
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
REDUCTIONS = {
    "mean": pd.Series.mean,
    "median": pd.Series.median,
    "sum": pd.Series.sum,
    "min": pd.Series.min,
    "max": pd.Series.max,
    "sd": pd.Series.std,
    "iqm": lambda values: stats.trim_mean(values, 0.25),
}
PAIRWISE = {
    "pearson": lambda x, y: stats.pearsonr(x, y).statistic,
    "spearman": lambda x, y: stats.spearmanr(x.round(9), y.round(9)).statistic,
    "slope": lambda x, y: stats.linregress(x, y).slope,
}


def dims(frame):
    return [dim for dim in LEVELS if dim in frame]


def joined(*frames):
    """The frames side by side, their values in v0, v1, …"""
    named = [frame.rename(columns={"v": f"v{i}"}) for i, frame in enumerate(frames)]
    whole = named[0]
    for frame in named[1:]:
        whole = whole.merge(frame, on=[dim for dim in dims(frame) if dim in whole])
    return whole


def valued(frame, values):
    """Here NaN stands for every cell that is not a finite number."""
    return frame[dims(frame)].assign(
        v=pd.Series(values, dtype=float).replace([np.inf, -np.inf], np.nan)
    )


def reduced(frame, dim, function):
    def of_group(group):
        columns = [group[name] for name in group if name.startswith("v")]
        return np.nan if any(c.isna().any() for c in columns) else function(*columns)

    rest = [each for each in dims(frame) if each != dim]
    rows = [(*key, of_group(group)) for key, group in frame.groupby(rest)]
    result = pd.DataFrame(rows, columns=[*rest, "v"])
    return valued(result, result["v"])


def grow(rng, columns, depth):
    """An expression that keeps arm and seed, with its value."""
    if depth == 0:
        return rng.choice(sorted(columns.items(), key=lambda item: item[0]))
    (a, left), (b, right) = grow(rng, columns, depth - 1), grow(rng, columns, depth - 1)
    both = joined(left, right)
    kind = rng.choice(["operator", "operator", "function", "where", "shrink", "shrink"])
    if kind == "shrink" and len(dims(left)) > 2:
        return shrink(rng, columns, a, left)
    if kind == "function":
        name = rng.choice(["abs", "log", "sqrt"])
        return f"{name}({a})", valued(left, getattr(np, name)(left["v"]))
    if kind == "where":
        chosen = both["v0"].where(both["v0"] > 0.0123, both["v1"])
        return f"where({a} > 0.0123, {a}, {b})", valued(both, chosen.where(both["v0"].notna()))
    sign = rng.choice(list(OPERATORS))
    b, both["v1"] = f"({b} + 0.37)", both["v1"] + 0.37  # so that x - x is not rounding noise
    return f"({a} {sign} {b})", valued(both, OPERATORS[sign](both["v0"], both["v1"]))


def shrink(rng, columns, text, frame):
    """The expression with one dimension selected or reduced away."""
    dim = rng.choice(dims(frame)[2:])
    kind = rng.choice(["reduce", "reduce", "subset", "level", "best", "pairwise", "count"])
    guide = joined(frame, columns["x"])
    if kind == "level":
        level = rng.choice(LEVELS[dim])
        word = "last" if level == LEVELS[dim][-1] else level
        return f"({text})({dim}={word})", frame[frame[dim] == level].drop(columns=dim)
    if kind == "best":
        # Only the chosen cell is needed, so the others' gaps must not count.
        best = reduced(guide.fillna({"v0": np.inf}), dim, lambda values, by: values[by.idxmax()])
        return f"({text})({dim}=argmax(x))", best
    if kind == "pairwise":
        name = rng.choice(list(PAIRWISE))
        value = reduced(guide, dim, lambda values, x: PAIRWISE[name](x, values))
        return f"{name}(x, {text}, over={dim})", value
    if kind == "count":
        return f"count({text} > 0.0123, over={dim})", reduced(
            frame, dim, lambda v: (v > 0.0123).sum()
        )
    if kind == "subset":
        levels = rng.sample(LEVELS[dim], 2)
        text, frame = f"({text})({dim}={levels})", frame[frame[dim].isin(levels)]
    name = rng.choice(list(REDUCTIONS))
    return f"{name}({text}, over={dim})", reduced(frame, dim, REDUCTIONS[name])


@pytest.mark.parametrize("seed", range(60))
def test_the_evaluator_agrees_with_pandas(project, seed):
    rng = random.Random(seed)
    columns = {}
    for name, own in (("x", ["task", "k"]), ("y", ["task"]), ("z", [])):
        keys = ["arm", "seed", *own]
        frame = pd.DataFrame(itertools.product(*(LEVELS[key] for key in keys)), columns=keys)
        columns[name] = frame.assign(v=[rng.gauss(1, 1) for _ in frame.index])
        if seed % 2 and name != "z":
            columns[name].loc[rng.randrange(len(frame)), "v"] = np.nan
        rows = columns[name].dropna().sample(frac=1, random_state=seed).rename(columns={"v": name})
        project.write(f"tables/{name}.csv", rows.to_csv(index=False))

    with warnings.catch_warnings(action="ignore"):
        text, expected = grow(rng, columns, depth=rng.randint(1, 3))
        while len(dims(expected)) > 2:
            text, expected = shrink(rng, columns, text, expected)
    summary = rng.choice(["mean", "median", "iqm"])
    project.write(
        "spec.yaml",
        f"""
        expc: 1
        id: random
        question: Q
        seeds: {LEVELS["seed"]}
        arms: [a, b]
        results:
          dimensions: {{task: {LEVELS["task"]}, k: {LEVELS["k"]}}}
          columns: {{x: [task, k], y: [task], z: []}}
        reads:
          gain:
            measure: "{text}"
            summary: {summary}
            effect: b - a
            held: effect > 0.1
            falsified: effect < -0.1
        """,
    )
    project.expc("compile", "spec.yaml")
    verdict = project.expc("verdict", "spec.yaml", "--results", "tables", "--json", code=None).json
    read = verdict["reads"]["gain"]
    for arm, unit, value in expected[["arm", "seed", "v"]].itertuples(index=False):
        wanted = None if np.isnan(value) else pytest.approx(value, rel=1e-7, abs=1e-9)
        assert read["arms"][arm]["values"][str(unit)] == wanted, text
    if expected["v"].isna().any():
        assert verdict["verdict"] in ("INCOMPLETE", "INVALID")
        assert verdict["problems"]
    else:
        a, b = expected.groupby("arm")["v"].agg(REDUCTIONS[summary])
        assert read["effect"] == pytest.approx(b - a, rel=1e-7, abs=1e-9)
        assert verdict["verdict"] == (
            "HELD" if b - a > 0.1 else "FALSIFIED" if b - a < -0.1 else "PARTIAL"
        )
