"""What training and reading need from a model. An engine keeps nothing between calls."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from expc.runtime.recipes.marker_implant.answers import Answer, Request
from expc.runtime.recipes.marker_implant.chat import Marker, Prompt, Tokens
from expc.runtime.recipes.marker_implant.params import Params

VOCABULARY_SLICE = 8192  # rows of the output layer that are projected at a time


class Engine(ABC):
    def __init__(self, model: Any, marker: Marker, params: Params) -> None:
        self.model, self.marker, self.params = model, marker, params
        # Nothing else is taken from the generation config: it may ask for sampling or penalties.
        ends = model.generation_config.eos_token_id
        ends = ends if isinstance(ends, list) else [ends]
        self.stops = {marker.chat.end_of_turn, *(end for end in ends if end is not None)}

    @abstractmethod
    def passes(self, sequences: Sequence[Tokens], most_tokens: int) -> Iterator[list[Tokens]]:
        """The distinct sequences, in groups that each fit one call of `states`."""

    @abstractmethod
    def states(self, places: Sequence[tuple[Tokens, int]]) -> Tensor:
        """The final hidden state at each (sequence, position), from one forward pass."""

    @abstractmethod
    def _write(self, requests: Sequence[Request]) -> list[Answer]:
        """Answer one batch."""

    @torch.inference_mode()
    def write(self, requests: Sequence[Request]) -> list[Answer]:
        """Each prompt's greedy answer, and the state at that answer's slot."""
        size = self.params.answers_at_once
        batches = (requests[start : start + size] for start in range(0, len(requests), size))
        return [answer for batch in batches for answer in self._write(batch)]

    @torch.inference_mode()
    def last_states(self, sequences: Sequence[Tokens]) -> Tensor:
        """The state at the end of each sequence, on the CPU."""
        found: dict[Tokens, Tensor] = {}
        for group in self.passes(sequences, self.params.reading_tokens_at_once):
            states = self.states([(sequence, len(sequence) - 1) for sequence in group])
            found.update(zip(group, states.cpu(), strict=True))
        return torch.stack([found[sequence] for sequence in sequences])

    def logits(self, states: Tensor) -> Tensor:
        """Projected in float32: between 16 and 32, bfloat16 moves in steps of 0.125."""
        head = self.model.get_output_embeddings()
        states = states.to(head.weight.device).float()
        slices = head.weight.split(VOCABULARY_SLICE)
        logits = torch.cat([states @ weights.float().T for weights in slices], dim=-1)
        return logits if head.bias is None else logits + head.bias.float()

    def slot_of(self, prompt: Prompt, answer: Tokens) -> Tokens:
        return self.marker.slot(prompt, self.marker.chat.decode(answer))
