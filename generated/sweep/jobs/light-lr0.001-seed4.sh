#!/usr/bin/env bash
# Runs light-lr0.001-seed4 of the experiment sweep. Written by `expc compile`; do not edit.
# It refuses to start until the smoke run, plain-lr0.01-seed1, has passed its gates.
#
# EXPC_ROOT    the project's folder, if this script has been copied elsewhere
# EXPC_PYTHON  a Python that has expc, if `expc` is not on the PATH
set -euo pipefail

cd "${EXPC_ROOT:-$(dirname "${BASH_SOURCE[0]}")/../../..}"
if [[ -n "${EXPC_PYTHON:-}" ]]; then
  expc=("$EXPC_PYTHON" -P -m expc)
else
  expc=("$(PATH="$PATH:.venv/bin" command -v expc || echo expc)")
fi
exec "${expc[@]}" job specs/sweep.yaml light-lr0.001-seed4 --key 0b7edbb66f04
