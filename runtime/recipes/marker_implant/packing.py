"""Running a stock model on one flat list of tokens, with no padding.

Everything in a transformer but attention works on each token alone. So the model gets the tokens
of many sequences in one row, and a layout tells attention which of them belong together.
"""

from typing import Any, Protocol

import torch
from torch import Tensor
from transformers import AttentionInterface

# Tested against their stock attention. Each mixes tokens only in plain softmax attention.
PACKABLE = ("llama", "mistral", "olmo2", "qwen2", "qwen3", "smollm3")


class Layout(Protocol):
    tokens: list[int]
    positions: list[int]

    def attend(
        self,
        layer: int,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        scale: float,
        window: int | None,
    ) -> Tensor:
        """All four tensors are [tokens, heads, head size]."""


def can_pack(config: Any) -> bool:
    # These two rotary schemes depend on the longest sequence in the batch.
    return (
        config.model_type in PACKABLE
        and config.rope_parameters["rope_type"] not in ("dynamic", "longrope")
        and not config.attention_dropout
    )


def enable_packing(model: Any) -> None:
    AttentionInterface.register("expc_packed", _attention)
    model.set_attn_implementation("expc_packed")


def run_packed(model: Any, layout: Layout) -> Tensor:
    """The final hidden state of every token: [tokens, hidden size]."""
    tokens, positions = torch.tensor([[layout.tokens], [layout.positions]], device=model.device)
    output = model.get_decoder()(
        input_ids=tokens, position_ids=positions, use_cache=False, layout=layout
    )
    states: Tensor = output.last_hidden_state[0]
    return states


def _attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    layout: Layout,
    scaling: float,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    query, key, value = (heads.squeeze(0).transpose(0, 1) for heads in (query, key, value))
    return layout.attend(module.layer_idx, query, key, value, scaling, sliding_window)[None], None
