"""The fast engine, for the architectures that `packing` lists."""

from collections.abc import Iterator, Sequence
from typing import Any

from torch import Tensor

from expc.runtime.recipes.marker_implant.answers import Answer, Request
from expc.runtime.recipes.marker_implant.chat import Marker, Tokens
from expc.runtime.recipes.marker_implant.decoding import Decoder
from expc.runtime.recipes.marker_implant.engine import Engine
from expc.runtime.recipes.marker_implant.packing import enable_packing, run_packed
from expc.runtime.recipes.marker_implant.params import Params
from expc.runtime.recipes.marker_implant.prefix_tree import PrefixTree, split_into_trees
from expc.runtime.recipes.marker_implant.projections import put_weights_first


class PackedEngine(Engine):
    def __init__(self, model: Any, marker: Marker, params: Params) -> None:
        super().__init__(model, marker, params)
        enable_packing(model)
        put_weights_first(model)

    def passes(self, sequences: Sequence[Tokens], most_tokens: int) -> Iterator[list[Tokens]]:
        return split_into_trees(sequences, most_tokens)

    def states(self, places: Sequence[tuple[Tokens, int]]) -> Tensor:
        tree = PrefixTree([sequence for sequence, _ in places], self.model.device)
        nodes = [tree.paths[sequence][position] for sequence, position in places]
        return run_packed(self.model, tree, nodes)

    def _write(self, requests: Sequence[Request]) -> list[Answer]:
        decoder = Decoder(self.model, self.stops, self.slot_of, self.params.reading_tokens_at_once)
        return decoder.write(requests)
