#!/usr/bin/env bash
# Usage: run.sh [netem] PYTEST-ARGUMENTS…
set -euo pipefail
cd "$(dirname "$0")/../.."
cluster=tests/cluster/node/cluster.sh
trap '$cluster down' EXIT

if [[ ${1:-} == netem ]]; then
  $cluster up netem
  $cluster enter hub pytest tests/cluster --basetemp /run/pytest -m netem "${@:2}"
  exit
fi

# part NODE MARKERS PYTEST-ARGUMENTS…
part() {
  local status=0 log=.tools/nodes/$1.log
  $cluster enter "$1" pytest tests/cluster --basetemp /run/pytest -m "$2" "${@:3}" >"$log" 2>&1 || status=$?
  cat "$log"
  return "$status"
}

$cluster up
hub=0 spoke=0 cloud=0
# The tests mostly wait for pods, so each cluster takes a share. Those of a cloud need both to themselves.
part spoke spoke "$@" &
part hub 'not spoke and not cloud and not netem' "$@" || hub=$?
wait $! || spoke=$?
part hub cloud "$@" || cloud=$?
# 5 means that a selection left a part nothing.
[[ $hub$spoke$cloud =~ ^[05]{3}$ && $hub$spoke$cloud != 555 ]]
