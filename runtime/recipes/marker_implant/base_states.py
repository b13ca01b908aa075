"""The base model's states at slots. They depend on no adapter, so all runs share them."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from expc.runtime.recipes.marker_implant import storage
from expc.runtime.recipes.marker_implant.chat import Tokens
from expc.runtime.recipes.marker_implant.engine import Engine


def base_states(engine: Engine, slots: Sequence[Tokens], folder: Path) -> Tensor:
    """No adapter may be on the model. `folder` belongs to one revision, dtype and device."""
    keys = {slot: storage.fingerprint(slot) for slot in slots}
    wanted = set(keys.values())
    known: dict[str, Tensor] = {}
    for file in sorted(folder.glob("*.pt")):
        stored = zip(*storage.load(file), strict=True)
        known |= {key: state.clone() for key, state in stored if key in wanted}
    if missing := [slot for slot, key in keys.items() if key not in known]:
        new_keys, states = [keys[slot] for slot in missing], engine.last_states(missing)
        storage.save(folder / f"{storage.fingerprint(new_keys)}.pt", (new_keys, states))
        known.update(zip(new_keys, states, strict=True))
    return torch.stack([known[keys[slot]] for slot in slots])
