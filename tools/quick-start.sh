#!/usr/bin/env bash
# Usage: quick-start.sh BINARY RUN-ARGUMENTS…. Runs real validators at a size that fits any laptop, simulates
# committees that would only measure it, and writes one report of both.
set -euo pipefail
manifest=$(dirname "$0")/../experiments/quick-start.yaml
out=results/quick-start-$(date -u +%Y%m%d-%H%M%S)

"$1" run "$manifest" --out "$out/local" "${@:2}" >/dev/null
# Simulated repeats are cheap, and three are too few for a verdict between regions.
"$1" run "$manifest" --out "$out/simulated" --backend sim --set 'matrix.validators=[40, 160]' --set repeats=10 "${@:2}" >/dev/null
echo
"$1" report "$out/local" "$out/simulated" --out "$out"
