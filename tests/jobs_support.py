"""A small experiment whose jobs can be told to misbehave, for the tests of both runners."""

import json
import os
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from support import EXPC, Project

SPEC = """
expc: 1
id: study
question: Is b better?
seeds: [1, 2]
arms: [a, b]
run:
  command: sh job.sh {arm}-seed{seed} {out}
results:
  dimensions: {item: [1, 2]}
  columns: {score: [item]}
reads:
  gain:
    measure: mean(score, over=item)
    effect: b - a
    held: effect >= 0.1
    falsified: effect <= 0
"""

SMOKE = """
smoke: {arm: b, seed: 1}
gates:
  sane: {require: "min(score, over=item) > 0.2", runs: smoke}
"""

# What is in hooks/ is not pinned, so a test can change what a job does without changing its key.
JOB = """
run=$1 out=$2
case $run in a-*) score=0.5 ;; *) score=0.75 ;; esac
table() { echo "{\\"item\\": [1, 2], \\"score\\": [$1, $1]}" > "$out"; }
until_exists() { while [ ! -e "$1" ]; do sleep 0.05; done; }
echo "$run" >> started.txt
echo "this is $run"
for hook in hooks/all "hooks/$run"; do
  if [ -f "$hook" ]; then . "./$hook"; fi
done
table $score
"""

RUNS = ["a-seed1", "a-seed2", "b-seed1", "b-seed2"]


def until(condition, seconds=90):
    """Its first true value. The limit only keeps a broken test from hanging."""
    end, pause = time.monotonic() + seconds, 0.02
    while not (value := condition()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(pause := min(pause * 1.3, 0.3))
    return value


def heed_signals():
    """Tests that were started in the background, or under nohup, ignore these."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


@dataclass
class Study(Project):
    background: list = field(default_factory=list)

    def register(self, *extras, **resources):
        text = "".join([SPEC, *extras, f"resources: {json.dumps(resources)}\n"])
        self.write("spec.yaml", text)
        self.write("job.sh", JOB)
        self.expc("compile", "spec.yaml")
        return self

    def hook(self, run, text):
        """Shell lines for this run, or for `all`, before it writes its table."""
        return self.write(f"hooks/{run}", text)

    def run(self, *options, code=0):
        return self.expc("run", "spec.yaml", *options, code=code)

    def verdict(self, *options, code=0):
        return self.run("--json", *options, code=code).json

    def start(self, *options, spec="spec.yaml"):
        """`expc run` in the background, with its stderr in the file `said`."""
        said = self.root / f"said-{len(self.background)}.txt"
        with said.open("w") as errors:
            process = subprocess.Popen(
                [*EXPC, "run", spec, *options],
                cwd=self.root,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                preexec_fn=heed_signals,
            )
        process.said = said.read_text
        self.background.append(process)
        return process

    def stop_background(self):
        for process in self.background:
            with suppress(ProcessLookupError):
                process.terminate()
            process.wait()

    def lines(self, name):
        path = self.root / name
        return path.read_text().splitlines() if path.exists() else []

    def started(self):
        return self.lines("started.txt")

    def status(self):
        runs = self.expc("status", "spec.yaml", "--json").json["runs"]
        return {run["name"]: run for run in runs}

    def states(self):
        return {name: run["state"] for name, run in self.status().items()}

    def folder(self, run):
        (found,) = self.root.glob(f"results/study/runs/{run}.*")
        return found

    def attempts(self, run):
        return json.loads((self.folder(run) / "run.json").read_text())["attempts"]

    def kinds(self):
        return [entry["kind"] for entry in self.ledger()]

    def program(self, name, text, monkeypatch):
        """A stand-in for this program, first on the PATH."""
        path = self.write(f"bin/{name}", text)
        path.chmod(0o755)
        monkeypatch.setenv("PATH", str(Path(path).parent), prepend=os.pathsep)

    def keep_wandb_offline(self, monkeypatch):
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("WANDB_MODE", "offline")
        monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
        for name in ("DATA", "CACHE", "CONFIG"):
            monkeypatch.setenv(f"WANDB_{name}_DIR", str(self.root / "tracker-home"))
