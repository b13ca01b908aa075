#!/usr/bin/env bash
# Runs heavy-lr0.001-seed3 of the experiment sweep. Written by `expc compile`; do not edit.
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
exec "${expc[@]}" job specs/sweep.yaml heavy-lr0.001-seed3 --key 2e078b10ba68
