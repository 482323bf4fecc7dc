#!/usr/bin/env bash
# Usage: compile.sh amd64|arm64 FOLDER HELM, in a Debian image with Rust. Builds the binary and stages it in FOLDER.
# It cross-compiles, since an emulated compiler would take hours.
set -euo pipefail
declare -A machines=([amd64]=x86_64 [arm64]=aarch64)
machine=${machines[$1]:?PLATFORMS: use linux/amd64, linux/arm64 or both}
target=$machine-unknown-linux-gnu
export TOOLCHAIN=$machine-linux-gnu-

if [[ $machine != "$(uname -m)" ]]; then
  apt-get update -q
  apt-get install -qy --no-install-recommends "gcc-${machine/_/-}-linux-gnu" "libc6-dev-$1-cross"
  rustup target add "$target"
fi
cargo build --release --locked --target "$target" --config "target.$target.linker='${TOOLCHAIN}gcc'"
"$(dirname "$0")/stage.sh" "$2" "${CARGO_TARGET_DIR:-target}/$target/release/quorumbench" "$3"
