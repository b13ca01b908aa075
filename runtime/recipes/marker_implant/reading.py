"""Each checkpoint's own answers to the probes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from expc.runtime.recipes.marker_implant import storage
from expc.runtime.recipes.marker_implant.adapters import saved_adapter
from expc.runtime.recipes.marker_implant.answers import Answer, Request
from expc.runtime.recipes.marker_implant.chat import Prompt, Tokens
from expc.runtime.recipes.marker_implant.checks import check_adapter
from expc.runtime.recipes.marker_implant.engine import Engine


@dataclass(frozen=True)
class Reading:
    engine: Engine
    prompts: Sequence[Prompt]
    witness: Tokens
    witnessed: Mapping[int, Tensor]  # step -> the witness's state when that adapter was saved
    adapters: Mapping[int, Path]
    resume_folder: Path

    def run(self) -> dict[int, list[Answer]]:
        """Step -> one answer per prompt."""
        base = self.engine.last_states([self.witness])
        answers: dict[int, list[Answer]] = {}
        for step, adapter in self.adapters.items():
            file = self.resume_folder / f"answers-{step}.pt"
            if not file.exists():
                with saved_adapter(self.engine.model, adapter):
                    applied = self.engine.last_states([self.witness])
                    final = step == max(self.adapters)
                    check_adapter(base, self.witnessed[step], applied, final=final)
                    written = self.engine.write(self._requests(list(answers.values())))
                storage.save(file, [vars(answer) for answer in written])
                print(f"read {len(written)} answers at step {step}", flush=True)
            answers[step] = [Answer(**fields) for fields in storage.load(file)]
        return answers

    def _requests(self, earlier: Sequence[Sequence[Answer]]) -> list[Request]:
        cap = self.engine.params.max_new_tokens
        return [
            Request(prompt, cap, [checkpoint[index].tokens for checkpoint in earlier])
            for index, prompt in enumerate(self.prompts)
        ]
