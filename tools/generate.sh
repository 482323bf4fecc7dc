#!/usr/bin/env bash
# Rewrites the files that are derived from the Rust types and from dashboards/. The tests fail when one has drifted.
set -euo pipefail
quorumbench() { cargo run --quiet --locked -- "$@"; }

# write_table PAGE FLAG
write_table() {
  local table page
  table=$(quorumbench schema "$2")
  page=$(sed '/^<!-- make generate writes the rest -->$/q' "$1")
  printf '%s\n\n%s\n' "$page" "$table" >"$1"
}

write_table docs/manifest.md --markdown
write_table docs/figures.md --figures
crd=$(quorumbench schema --crd)
echo "$crd" >charts/quorumbench/crd.json
python dashboards/build.py dashboards/json
