"""A project folder to try expc in."""

import io
import json
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

from expc.commands.cli import main

REPOSITORY = Path(__file__).parent.parent
EXPC = [sys.executable, "-P", "-m", "expc"]


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@dataclass
class Project:
    root: Path

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def edit(self, name, old, new):
        text = (self.root / name).read_text(encoding="utf-8")
        assert old in text
        (self.root / name).write_text(text.replace(old, new), encoding="utf-8")

    def expc(self, *arguments, code=0):
        """The command line, in this process. `code` is the exit code required, or None for any."""
        out, err = io.StringIO(), io.StringIO()
        with chdir(self.root), redirect_stdout(out), redirect_stderr(err):
            try:
                main([str(argument) for argument in arguments])
            except SystemExit as stop:
                return _checked(Outcome(stop.code or 0, out.getvalue(), err.getvalue()), code)
        raise AssertionError("the command line always exits")

    def shell(self, *command, code=0, **options):
        """A real process. Start expc with `*EXPC`."""
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.root,
            capture_output=True,
            text=True,
            **options,
        )
        return _checked(Outcome(done.returncode, done.stdout, done.stderr), code)

    def judge(self, spec, table, code=0):
        """Compile a spec, and return its verdict document on a CSV table."""
        self.write("spec.yaml", spec)
        self.write("table.csv", table)
        self.expc("compile", "spec.yaml")
        return self.expc("verdict", "spec.yaml", "--results", "table.csv", "--json", code=code).json

    def ledger(self, name="spec"):
        lines = (self.root / f"{name}.ledger.jsonl").read_text(encoding="utf-8").splitlines()
        return [json.loads(line) for line in lines]


def _checked(outcome, code):
    assert code in (None, outcome.code), f"exit {outcome.code}\n{outcome.out}\n{outcome.err}"
    return outcome
