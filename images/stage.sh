#!/usr/bin/env bash
# Usage: stage.sh FOLDER QUORUMBENCH HELM. Lays out FOLDER/validator and FOLDER/runner: each
# image's programs and the libraries that they load, and nothing else.
set -euo pipefail
folder=$1 quorumbench=$2 helm=$3

add() {
  local root=$1 program=$2 name=$3 library
  install -D --strip "$program" "$root/bin/$name"
  for library in $(ldd "$program" 2>/dev/null | grep -o '/[^ ]*'); do
    install -D "$library" "$root$library"
  done
}

add "$folder/validator" "$quorumbench" quorumbench
add "$folder/runner" "$quorumbench" quorumbench
add "$folder/runner" "$helm" helm
