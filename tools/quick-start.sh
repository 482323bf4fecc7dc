#!/usr/bin/env bash
# Usage: quick-start.sh BINARY RUN-ARGUMENTS…. Runs real validators at a size that fits any laptop, simulates
# committees that would only measure it, and writes one report of both.
set -euo pipefail
manifest=$(dirname "$0")/../experiments/quick-start.yaml
out=results/quick-start-$(date -u +%Y%m%d-%H%M%S)

"$1" run "$manifest" --out "$out/local" "${@:2}" >/dev/null
"$1" run "$manifest" --out "$out/simulated" --backend sim --set 'matrix.validators=[40, 160]' "${@:2}" >/dev/null
echo
"$1" report "$out/local" "$out/simulated" --out "$out"
