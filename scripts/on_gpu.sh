#!/usr/bin/env bash
# All that needs a GPU, with the python3 on the PATH: the CUDA tests, then the benchmark.
# Given a clone of ICT-FaceKit, it goes on to rebuild the bundled model:
#   scripts/on_gpu.sh [ICT-FaceKit --work DIR --minutes M]
set -euo pipefail
cd "$(dirname "$0")/.."
export PYTHONPATH="$PWD${PYTHONPATH:+:$PYTHONPATH}" PYTHONUNBUFFERED=1

python3 -m navinerf_core doctor --device cuda
python3 -m pytest -q -k cuda
python3 -m scripts.benchmark --device cuda ${NAVINERF_DATA:+--data "$NAVINERF_DATA"}
if (($#)); then
  python3 -m scripts.heads "$@"
fi
