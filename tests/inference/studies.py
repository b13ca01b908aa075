"""Small specs and tables for the tests of inference and power."""

import json

import numpy as np

SIGN = {"held": "effect > 0", "falsified": "effect < 0"}


def read(inference=None, **keys):
    usual = {} if "statistic" in keys else {"measure": "x", "effect": "b - a"}
    return usual | SIGN | ({"inference": inference} if inference else {}) | keys


def spec(reads, seeds=None, dimensions=None, columns=("x",), **keys):
    """`seeds` is a count for the arms a and b, or maps arms to counts or lists."""
    seeds = seeds if isinstance(seeds, dict) else dict.fromkeys("ab", seeds)
    arms = {
        arm: {"seeds": list(range(own)) if isinstance(own, int) else own} if own else {}
        for arm, own in seeds.items()
    }
    if not isinstance(columns, dict):
        columns = {name: list(dimensions or ()) for name in columns}
    results = {"dimensions": dimensions or {}, "columns": columns}
    document = {"expc": 1, "id": "study", "question": "Q?", "arms": arms, "results": results}
    return json.dumps(document | {"reads": reads} | keys, indent=1)


def table(dims=("seed",), first=0, **columns):
    """Each column maps arms to arrays with an axis for each of `dims`, whose levels count up."""
    lines = [",".join(["arm", *dims, *columns])]
    for arm, values in next(iter(columns.values())).items():
        for at in np.ndindex(np.shape(values)):
            cells = [repr(float(np.asarray(own[arm])[at])) for own in columns.values()]
            lines.append(",".join([arm, str(at[0] + first), *map(str, at[1:]), *cells]))
    return "\n".join(lines) + "\n"


def normal(seed, **shapes):
    random = np.random.default_rng(seed)
    return {arm: random.normal(size=shape) for arm, shape in shapes.items()}


def figures(project, inference, values, code=0, **keys):
    """The one member of a read of `values`, which map arms to their seeds' values."""
    seeds = {arm: len(own) for arm, own in values.items()}
    text = spec({"r": read(inference, **keys)}, seeds)
    return project.judge(text, table(x=values), code=code)["reads"]["r"]


def interval(member):
    return member["ci_low"], member["ci_high"]
