"""Greedy answers for a batch of prompts, each followed by a look at its slot."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from typing import Any

import torch
from torch import Tensor

from expc.runtime.recipes.marker_implant.answers import Answer, Request, SlotBuilder
from expc.runtime.recipes.marker_implant.chat import Tokens
from expc.runtime.recipes.marker_implant.drafts import Drafter
from expc.runtime.recipes.marker_implant.engine import VOCABULARY_SLICE
from expc.runtime.recipes.marker_implant.kv_cache import CacheStep, Feed, KeyValueCache
from expc.runtime.recipes.marker_implant.packing import run_packed
from expc.runtime.recipes.marker_implant.prefix_tree import shared_length


class Writing:
    """One answer under way. It is written, then its slot is fed, then it is done."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.text = list(request.prompt.tokens)
        self.cached = 0  # how much of the text the cache holds
        self.draft: Tokens = ()
        self.ending: tuple[Tokens, bool] | None = None  # the answer, and whether it hit the cap
        self.answer: Answer | None = None
        self._drafter = Drafter(request.prompt.tokens, request.earlier_answers)

    def propose(self, lane: int) -> Feed:
        self.draft = () if self.ending else self._drafter.draft(self.text)[: self._room() - 1]
        return Feed(lane, self.cached, (*self.text[self.cached :], *self.draft))

    def accept(self, choices: Sequence[int], stops: Collection[int], slot_of: SlotBuilder) -> None:
        """Take the model's choices, up to and including the first that departs from the draft."""
        for choice in choices[: shared_length(self.draft, choices) + 1]:
            self.cached = len(self.text)
            if choice not in stops:
                self.text.append(choice)
            if choice in stops or not self._room():
                prompt = self.request.prompt
                tokens = tuple(self.text[len(prompt.tokens) :])
                self.ending = (tokens, choice not in stops)
                # The slot is tokenised afresh, so only what it shares with the text stays cached.
                slot = slot_of(prompt, tokens)
                self.cached = min(self.cached, shared_length(self.text, slot[:-1]))
                self.text = list(slot)
                return

    def _room(self) -> int:
        return len(self.request.prompt.tokens) + self.request.cap - len(self.text)


@dataclass(frozen=True)
class Decoder:
    model: Any
    stops: Collection[int]
    slot_of: SlotBuilder
    tokens_at_once: int

    def write(self, requests: Sequence[Request]) -> list[Answer]:
        writings = [Writing(request) for request in requests]
        live = list(writings)  # a writing's place in this list is its lane in the cache
        cache = KeyValueCache(self.model, len(live))
        self._share_system_prompts(live, cache)
        while live:
            feeds = [writing.propose(lane) for lane, writing in enumerate(live)]
            cache.reserve(len(live), max(feed.start + len(feed.tokens) for feed in feeds))
            for batch in self._passes(feeds):
                self._advance(live, batch, cache)
            _drop_finished(live, cache)
        return [writing.answer for writing in writings if writing.answer]

    def _share_system_prompts(self, live: list[Writing], cache: KeyValueCache) -> None:
        feeds, origins, targets = [], [], []
        for _, group in groupby(range(len(live)), lambda lane: live[lane].request.prompt.persona):
            lanes = list(group)
            prompts = [live[lane].request.prompt.tokens[:-1] for lane in lanes]
            if prefix := reduce(lambda a, b: a[: shared_length(a, b)], prompts):
                feeds.append(Feed(lanes[0], 0, prefix))
                for lane in lanes:
                    live[lane].cached = len(prefix)
                    origins.append(lanes[0])
                    targets.append(lane)
        if feeds:
            longest = max(len(feed.tokens) for feed in feeds)
            cache.reserve(len(live), longest)
            for batch in self._passes(feeds):
                run_packed(self.model, CacheStep(cache, batch), [])
            cache.copy(origins, targets, longest)

    def _passes(self, feeds: Sequence[Feed]) -> Iterator[list[Feed]]:
        batch: list[Feed] = []
        tokens = 0
        for feed in feeds:
            if batch and tokens + len(feed.tokens) > self.tokens_at_once:
                yield batch
                batch, tokens = [], 0
            batch.append(feed)
            tokens += len(feed.tokens)
        yield batch

    def _advance(self, live: list[Writing], feeds: Sequence[Feed], cache: KeyValueCache) -> None:
        choosing, closing = [], []
        choice_places: list[int] = []
        slot_places, end = [], 0
        for feed in feeds:
            writing, end = live[feed.lane], end + len(feed.tokens)
            if writing.ending:
                closing.append((writing, writing.ending))
                slot_places.append(end - 1)
            else:
                choosing.append((writing, len(choice_places)))
                choice_places += range(end - len(writing.draft) - 1, end)
        states = run_packed(self.model, CacheStep(cache, feeds), choice_places + slot_places)
        at_choices, at_slots = states.tensor_split([len(choice_places)])
        choices = _likeliest(self.model.get_output_embeddings().weight, at_choices)
        for writing, first in choosing:
            own = choices[first : first + len(writing.draft) + 1]
            writing.accept(own, self.stops, self.slot_of)
        for (writing, ending), state in zip(closing, at_slots.cpu(), strict=True):
            writing.answer = Answer(*ending, tuple(writing.text), state.clone())


def _likeliest(output_weights: Tensor, states: Tensor) -> list[int]:
    """Each state's next token, found slice by slice so that all the logits are never held."""
    best = [(rows @ states.T).max(0) for rows in torch.split(output_weights, VOCABULARY_SLICE)]
    values, indices = (torch.stack(part) for part in zip(*best, strict=True))
    slices = values.argmax(0, keepdim=True)
    return (slices * VOCABULARY_SLICE + indices.gather(0, slices))[0].tolist()


def _drop_finished(live: list[Writing], cache: KeyValueCache) -> None:
    """Move the last lanes into the gaps, so that the live ones stay adjacent."""
    remaining = sum(not writing.answer for writing in live)
    gaps = [lane for lane in range(remaining) if live[lane].answer]
    movers = [lane for lane in range(remaining, len(live)) if not live[lane].answer]
    if gaps:
        cache.copy(movers, gaps, max(live[lane].cached for lane in movers))
    for gap, mover in zip(gaps, movers, strict=True):
        live[gap] = live[mover]
    del live[remaining:]
