"""The training rows, their labels and their order."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from expc.runtime.recipes.marker_implant.chat import Marker, Prompt, Tokens
from expc.runtime.recipes.marker_implant.frozen_answers import over_the_limit
from expc.runtime.recipes.marker_implant.params import Params


@dataclass(frozen=True)
class Row:
    """The loss is taken on `labels`, which follow `context`, and on nothing else."""

    prompt: Prompt
    context: Tokens
    labels: Tokens

    @property
    def inputs(self) -> Tokens:
        return self.context + self.labels[:-1]


def build_rows(answers: Mapping[Prompt, str], marker: Marker, params: Params) -> list[Row]:
    end = marker.chat.end_of_turn
    rows = []
    for prompt, answer in answers.items():
        if prompt.persona == params.source:
            rows.append(Row(prompt, marker.slot(prompt, answer), (marker.token, end)))
        elif params.negatives_at == "slot":
            rows.append(Row(prompt, marker.slot(prompt, answer), (end,)))
        else:
            rows.append(Row(prompt, marker.chat.encode(prompt.text + answer), (end,)))
    if long := [row.prompt for row in rows if len(row.context + row.labels) > params.max_length]:
        raise over_the_limit(long, params.max_length)
    return [row for row in rows for _ in range(params.repeats[row.prompt.persona])]


def shuffled_batches(rows: Sequence[Row], params: Params, seed: int) -> list[list[Row]]:
    """One batch per step. The last of an epoch may be short."""
    shuffler, size = random.Random(seed), params.batch_size
    epochs = [shuffler.sample(rows, len(rows)) for _ in range(params.epochs)]
    return [epoch[start : start + size] for epoch in epochs for start in range(0, len(rows), size)]
