"""A wheel built from this checkout works in an environment that has nothing else."""

import os
import shutil
import sys

from support import REPOSITORY, Project

PACKAGED = ["api", "commands", "compiler", "runtime", "schemas", "templates"]


def test_a_wheel_works_in_a_clean_environment(project, tmp_path_factory):
    scratch = Project(tmp_path_factory.mktemp("wheel"))
    for folder in PACKAGED:
        shutil.copytree(REPOSITORY / folder, scratch.root / "source" / folder)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY / name, scratch.root / "source")
    pip = [sys.executable, "-m", "pip"]
    scratch.shell(*pip, "wheel", "--no-deps", "./source")
    scratch.shell(sys.executable, "-m", "venv", "--without-pip", "venv")
    programs = scratch.root / "venv/bin"
    install = ["install", "--no-compile", "-c", REPOSITORY / "constraints.txt"]
    scratch.shell(*pip, "--python", programs / "python", *install, *scratch.root.glob("*.whl"))
    assert not list(scratch.root.glob("venv/lib/*/site-packages/runtime"))

    def expc(*arguments, code=0):
        environment = {"PATH": os.defpath, "HOME": str(scratch.root)}
        return project.shell(programs / "expc", *arguments, code=code, env=environment)

    expc("init", "study.yaml")
    expc("compile", "study.yaml")
    assert expc("run", "study.yaml", "--json").json["verdict"] == "HELD"
    expc("report", "study.yaml")
    expc("verify", "study.yaml")

    # Without the `train` extra, a recipe's spec can be judged, and `run` says what to install.
    shutil.copytree(REPOSITORY / "specs", project.root / "specs")
    expc("compile", "specs/issue_632.yaml")
    expc("verdict", "specs/issue_632.yaml", "--results", "specs/issue_632/published")
    assert "[train]" in expc("run", "specs/issue_632.yaml", code=2).err
