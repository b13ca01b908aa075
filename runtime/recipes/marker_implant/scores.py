"""The numbers that are read at a slot."""

from collections.abc import Iterator

import torch
from torch import Tensor

from expc.runtime.recipes.marker_implant.engine import Engine

SLOTS_AT_ONCE = 64


def score_slots(engine: Engine, trained: Tensor, base: Tensor) -> Iterator[dict[str, float]]:
    """Compare the trained and the base model's states, slot by slot."""
    for start in range(0, len(base), SLOTS_AT_ONCE):
        some = slice(start, start + SLOTS_AT_ONCE)
        columns = _columns(engine, trained[some], base[some])
        for values in zip(*(column.tolist() for column in columns.values()), strict=True):
            yield dict(zip(columns, values, strict=True))


@torch.inference_mode()
def _columns(engine: Engine, trained: Tensor, base: Tensor) -> dict[str, Tensor]:
    marker, end = engine.marker.token, engine.marker.chat.end_of_turn
    columns, logps = {}, {}
    for name, states in {"trained": trained, "base": base}.items():
        logits = engine.logits(states)
        log_z = logits.logsumexp(-1)
        logps[name] = logits - log_z[:, None]
        columns[f"logp_{name}"] = logps[name][:, marker]
        columns[f"marker_logit_{name}"] = logits[:, marker]
        columns[f"end_logit_{name}"] = logits[:, end]
        columns[f"log_z_{name}"] = log_z
    columns["kl"] = (logps["trained"].exp() * (logps["trained"] - logps["base"])).sum(-1)
    columns["marker_is_argmax"] = (logps["trained"].argmax(-1) == marker).int()
    return columns
