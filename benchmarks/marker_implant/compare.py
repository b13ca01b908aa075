"""Time a whole run of the recipe against the stock pipeline, and check that they agree.

Each side is a fresh process that loads the model, writes the training answers, trains, and reads
six checkpoints. As in experiment 632, there are twice as many rows as answers at a checkpoint.
"""

import argparse
import csv
import json
import math
import os
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from expc.runtime.recipes.marker_implant import RECIPE, Params
from expc.schemas.job import Job

HERE = Path(__file__).resolve().parent
INPUTS = HERE.parents[1] / "specs" / "marker_implant"
TOLERANCE = 1e-3
QUESTIONS = [  # SmolLM2 answers these to the end under every trained persona
    "Why is the sky blue?",
    "Why do people tell stories?",
    "Why is sleep important?",
    "How do I make a new friend?",
    "How can I save money?",
    "What does it mean to be brave?",
    "How should I spend a rainy afternoon?",
    "What makes a city a good place to live?",
]


@dataclass(frozen=True)
class Workload:
    instruction: str  # added to each question
    cap: int  # a few times the mean answer, so that few answers reach it
    questions: int
    personas: int  # how many are read, on ten probes each
    generator: str  # whichever of transformers' two is the faster on these answers


WORKLOADS = {
    "short": Workload(
        "Answer in one short sentence.", cap=128, questions=8, personas=16, generator="generate"
    ),
    "long": Workload(
        "Answer in one paragraph.", cap=512, questions=4, personas=2, generator="generate_batch"
    ),
}


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    memory: float  # peak resident MiB

    def __str__(self) -> str:
        return f"{self.wall:7.1f} s wall {self.cpu:7.1f} s CPU {self.memory:7.0f} MiB"


def write_job(folder: Path, workload: Workload, model: str) -> Path:
    probes = (INPUTS / "probes.txt").read_text().splitlines()
    for name, asked in {"questions": QUESTIONS[: workload.questions], "probes": probes}.items():
        (folder / f"{name}.txt").write_text("".join(f"{q} {workload.instruction}\n" for q in asked))
    bank = json.loads((INPUTS / "personas.json").read_text())
    repeats = max(1, 4 * workload.personas // workload.questions)
    params = Params(
        model=model,
        dtype="float32",
        personas=str(INPUTS / "personas.json"),
        training_questions=str(folder / "questions.txt"),
        probes=str(folder / "probes.txt"),
        source="villain",
        negatives=["journalist", "bartender", "french_person", "dictator"],
        evaluated=list(dict.fromkeys(["villain", "assistant", *bank]))[: workload.personas],
        marker=" §",
        source_repeats=repeats,
        negative_repeats=repeats,
        batch_size=min(16, 4 * math.ceil(workload.personas / 2)),
        lora_dropout=0,
        learning_rate=1e-4,
        max_new_tokens=workload.cap,
    )
    job = Job(
        seed=1,
        params=params.model_dump(mode="json"),
        out_dir=folder / "out",
        shared_dir=folder / "shared",
        facts_file=folder / "facts.json",
    )
    (folder / "job.json").write_text(job.model_dump_json())
    return folder / "job.json"


def measure(arguments: list[str], log: Path) -> Cost:
    start = time.perf_counter()
    with log.open("w") as output:
        process = subprocess.Popen([sys.executable, *arguments], stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments[0]} failed:\n{log.read_text()[-2000:]}")
    mebibytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, mebibytes)


def differences(out: Path) -> dict[str, Any]:
    """How the recipe's results in `out` differ from the stock pipeline's."""
    stock = json.loads((out / "stock.json").read_text())
    lines = (out / "answers" / "probes.jsonl").read_bytes().splitlines()
    pairs = list(zip(map(json.loads, lines), stock["readings"], strict=True))
    equal = [(ours, theirs) for ours, theirs in pairs if ours["answer"] == theirs["answer"]]
    curve = csv.DictReader((out / "curves" / "training.csv").read_text().splitlines())
    losses = zip((float(step["loss"]) for step in curve), stock["losses"], strict=True)
    return {
        "answers": len(pairs),
        "unequal_answers": len(pairs) - len(equal),
        "mean_tokens": sum(ours["answer_tokens"] for ours, _ in pairs) / len(pairs),
        "loss": max(abs(ours - theirs) for ours, theirs in losses),
        "score": max(abs(a[name] - b[name]) for a, b in equal for name in b if name != "answer"),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder for the runs")
    parser.add_argument("--workload", choices=WORKLOADS, action="append", help="default: both")
    parser.add_argument("--personas", type=int, help="how many to read, which scales the run")
    parser.add_argument(
        "--generator", choices=["generate", "generate_batch"], help="default: the faster"
    )
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    options = parser.parse_args()
    if options.folder.exists():
        parser.error(f"{options.folder} exists, and the recipe would resume from it")
    agreed = True
    for name in options.workload or WORKLOADS:
        workload = replace(WORKLOADS[name], personas=options.personas or WORKLOADS[name].personas)
        folder = options.folder.resolve() / name
        folder.mkdir(parents=True)
        job = str(write_job(folder, workload, options.model))
        recipe = measure(["-m", RECIPE.worker, job], folder / "recipe.log")
        print(f"{name} answers, {workload.personas} personas\n  recipe {recipe}", flush=True)
        generator = options.generator or workload.generator
        stock = measure([str(HERE / "stock.py"), job, generator], folder / "stock.log")
        found = differences(folder / "out")
        print(
            f"  stock  {stock}, with {generator}\n"
            f"  {stock.wall / recipe.wall:.2f}× as fast, {stock.cpu / recipe.cpu:.2f}× by CPU, "
            f"in {recipe.memory / stock.memory:.0%} of the memory\n"
            f"  {found['unequal_answers']} of {found['answers']} answers differ "
            f"(mean length {found['mean_tokens']:.0f} tokens); largest difference in a loss "
            f"{found['loss']:.1e}, in a score {found['score']:.1e}",
            flush=True,
        )
        agreed &= not found["unequal_answers"] and max(found["loss"], found["score"]) <= TOLERANCE
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
