"""What a run ran on: commit, package versions and hardware."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

from expc.runtime.experiment import Experiment
from expc.runtime.git import git
from expc.runtime.hashing import hash_document, short
from expc.runtime.stored import read_record, write_record
from expc.schemas.plan import Plan
from expc.schemas.run import Environment

# Folder names give the versions at a fraction of the cost of importlib.metadata.
_LIST_PACKAGES = """
import json, os, sys
found = [f for p in reversed(sys.path) if os.path.isdir(p) for f in sorted(os.listdir(p))]
pairs = [f[:-10].split("-", 1) for f in found if f.endswith(".dist-info") and "-" in f[:-10]]
print(json.dumps(dict([(n.lower(), v) for n, v in pairs], python=sys.version.split()[0])))
"""


def job_path() -> str:
    """The PATH of jobs: the user's, and then expc's own Python in case there is no other."""
    return os.pathsep.join([os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)])


def record_environment(experiment: Experiment) -> str:
    """Store this machine's environment, and return its hash."""
    root = experiment.paths.root
    commit = git(root, "rev-parse", "HEAD")
    # expc's own files change with every launch, and say nothing about the code.
    own = [":!*.ledger.jsonl", ":!results", ":!generated"]
    changes = git(root, "status", "--porcelain", "--", ":/", *own) if commit else None
    environment = Environment(
        commit=commit,
        dirty=None if changes is None else bool(changes),
        packages=_packages(experiment.plan, root),
        hardware=_hardware(),
    )
    digest = hash_document(environment.document())
    if not (file := _file(experiment.results, digest)).exists():
        write_record(file, environment)
    return digest


def read_environment(results: Path, digest: str) -> Environment | None:
    return read_record(_file(results, digest), Environment, "environment record")


def _file(results: Path, digest: str) -> Path:
    return results / "environments" / f"{short(digest)}.json"


def _packages(plan: Plan, root: Path) -> dict[str, str]:
    programs = [step[0] for step in (plan.job.steps if plan.job else None) or []]
    named = [each for each in programs if re.fullmatch(r"python[\d.]*", Path(each).name)]
    python = sys.executable if not programs else named[0] if named else "python"
    output = _output([python, "-c", _LIST_PACKAGES], root)
    return dict(json.loads(output.splitlines()[-1])) if output else {}


def _hardware() -> dict[str, str]:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    hardware = {"system": platform.system(), "cpu": model[1] if model else platform.machine()}
    if shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        hardware["gpu"] = "; ".join(sorted(set(_output(query, Path.cwd()).splitlines())))
    return hardware


def _output(command: list[str], folder: Path) -> str:
    """Empty if it cannot be had: a gap in the provenance must not stop a run."""
    try:
        return subprocess.run(
            command,
            cwd=folder,
            env=os.environ | {"PATH": job_path()},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=60,
            check=True,
        ).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return ""
