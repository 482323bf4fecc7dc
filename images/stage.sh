#!/usr/bin/env bash
# Usage: stage.sh FOLDER QUORUMBENCH HELM. Lays out FOLDER/validator and FOLDER/runner: each
# image's programs and the libraries that they load, and nothing else. TOOLCHAIN is the prefix of a cross-compiler's tools.
set -euo pipefail
folder=$1 quorumbench=$2 helm=$3

tool() { "${TOOLCHAIN:-}$1" "${@:2}"; }

add() {
  local root=$1 program=$2 name=$3 library loader
  install -D --strip --strip-program "${TOOLCHAIN:-}strip" "$program" "$root/bin/$name"
  for library in $(tool readelf --dynamic "$program" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'); do
    install -D "$(tool gcc "-print-file-name=$library")" "$root/lib/$library"
  done
  for loader in $(tool readelf --program-headers "$program" | sed -n 's/.*interpreter: \(.*\)\]/\1/p'); do
    install -D "$(tool gcc "-print-file-name=${loader##*/}")" "$root$loader"
  done
}

add "$folder/validator" "$quorumbench" quorumbench
add "$folder/runner" "$quorumbench" quorumbench
add "$folder/runner" "$helm" helm
