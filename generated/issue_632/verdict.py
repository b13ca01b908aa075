#!/usr/bin/env python3
"""Judges the experiment by its frozen plan. Written by `expc compile`; do not edit.

It takes the options of `expc verdict`, such as --results PATH, --json and --expect HELD.
"""

import sys
from pathlib import Path

from expc.commands.cli import main

SPEC = Path(__file__).resolve().parents[2] / "specs/issue_632.yaml"
REGISTRATION = "sha256:4b571e9310ddac55d698f3209f1897cbe994c2e9a4464cd35eaf3ae24a2514d5"

if __name__ == "__main__":
    main(["verdict", str(SPEC), "--frozen", REGISTRATION, *sys.argv[1:]])
