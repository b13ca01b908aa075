"""What an engine is asked to write, and what it hands back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

from expc.runtime.recipes.marker_implant.chat import Prompt, Tokens

SlotBuilder = Callable[[Prompt, Tokens], Tokens]
"""From a prompt and its answer to the tokens before the marker."""


@dataclass(frozen=True)
class Request:
    prompt: Prompt
    cap: int  # the most tokens to write, counting the one that ends the turn
    earlier_answers: Sequence[Tokens] = ()  # hints, oldest first: they never change the answer


@dataclass(frozen=True)
class Answer:
    tokens: Tokens  # without the one that ended the turn
    hit_cap: bool
    slot: Tokens
    state: Tensor  # the final hidden state at the slot, on the CPU
