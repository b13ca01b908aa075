#!/usr/bin/env python3
"""Judges the experiment by its frozen plan. Written by `expc compile`; do not edit.

It takes the options of `expc verdict`, such as --results PATH, --json and --expect HELD.
"""

import sys
from pathlib import Path

from expc.commands.cli import main

SPEC = Path(__file__).resolve().parents[2] / "specs/int4_noninferiority.yaml"
REGISTRATION = "sha256:20f5b79e8eb39785a8740e010fb500322b0af7b6684a3b90f39739d17709f4c1"

if __name__ == "__main__":
    main(["verdict", str(SPEC), "--frozen", REGISTRATION, *sys.argv[1:]])
