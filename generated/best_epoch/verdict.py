#!/usr/bin/env python3
"""Judges the experiment by its frozen plan. Written by `expc compile`; do not edit.

It takes the options of `expc verdict`, such as --results PATH, --json and --expect HELD.
"""

import sys
from pathlib import Path

from expc.commands.cli import main

SPEC = Path(__file__).resolve().parents[2] / "specs/best_epoch.yaml"
REGISTRATION = "sha256:d38677c13f80d7bb9043688eb945f9d86686a395e661efe8e58cb435dd5371d8"

if __name__ == "__main__":
    main(["verdict", str(SPEC), "--frozen", REGISTRATION, *sys.argv[1:]])
