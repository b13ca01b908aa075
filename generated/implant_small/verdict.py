#!/usr/bin/env python3
"""Judges the experiment by its frozen plan. Written by `expc compile`; do not edit.

It takes the options of `expc verdict`, such as --results PATH, --json and --expect HELD.
"""

import sys
from pathlib import Path

from expc.commands.cli import main

SPEC = Path(__file__).resolve().parents[2] / "specs/implant_small.yaml"
REGISTRATION = "sha256:84d79eda050b1e2a81d7ee869b48211558a33c8ad924d6874cfd414dbcbbecf7"

if __name__ == "__main__":
    main(["verdict", str(SPEC), "--frozen", REGISTRATION, *sys.argv[1:]])
