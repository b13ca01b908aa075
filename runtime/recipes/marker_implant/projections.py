"""A faster product for the passes of a few tokens that end every batch of answers."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

FEW_TOKENS = 128


def put_weights_first(model: Any) -> None:
    """BLAS takes up to twice as long over a thin `x @ W.T` as over the equal `W @ x.T`."""
    if model.dtype != torch.float32:
        return  # tensor cores want aligned rows, which the transposed result does not have
    for layer in model.get_decoder().modules():
        if type(layer) is nn.Linear:
            layer.forward = partial(_project, layer)  # type: ignore[method-assign]


def _project(layer: nn.Linear, input: Tensor) -> Tensor:
    if input.shape[-2] > FEW_TOKENS:
        return nn.functional.linear(input, layer.weight, layer.bias)
    product = (layer.weight @ input.squeeze(0).T).T.contiguous()[None]
    return product if layer.bias is None else product + layer.bias
