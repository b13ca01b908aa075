#!/usr/bin/env python3
"""Judges the experiment by its frozen plan. Written by `expc compile`; do not edit.

It takes the options of `expc verdict`, such as --results PATH, --json and --expect HELD.
"""

import sys
from pathlib import Path

from expc.commands.cli import main

SPEC = Path(__file__).resolve().parents[2] / "specs/spirals.yaml"
REGISTRATION = "sha256:985f74a9aa4762893dfe8d5399073b72b107f9dec075162ef90980c72e7425e8"

if __name__ == "__main__":
    main(["verdict", str(SPEC), "--frozen", REGISTRATION, *sys.argv[1:]])
