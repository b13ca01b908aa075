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


def run_packed(model: Any, layout: Layout, wanted: list[int]) -> Tensor:
    """The final hidden states of the tokens at the indices `wanted`: [wanted, hidden size]."""
    tokens, positions = torch.tensor([[layout.tokens], [layout.positions]], device=model.device)
    distinct = torch.tensor(sorted(set(wanted)), dtype=torch.long, device=model.device)

    # No token attends to what the last feed-forward layer makes, so it gets only the wanted ones.
    def narrow(_: Any, inputs: tuple[Tensor]) -> Tensor:
        return inputs[0][:, distinct]

    def widen(_: Any, inputs: Any, output: Tensor) -> Tensor:
        everywhere = output.new_zeros(1, len(layout.tokens), output.shape[2])
        return everywhere.index_copy(1, distinct, output)

    decoder = model.get_decoder()
    last = decoder.layers[-1].mlp
    with last.register_forward_pre_hook(narrow), last.register_forward_hook(widen):
        output = decoder(input_ids=tokens, position_ids=positions, use_cache=False, layout=layout)
    states: Tensor = output.last_hidden_state[0, wanted]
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
