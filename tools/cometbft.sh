#!/usr/bin/env bash
# Usage: cometbft.sh FOLDER. Puts the stock CometBFT into FOLDER. It is built from its Go module once, and then cached.
set -euo pipefail
readonly MODULE=github.com/cometbft/cometbft VERSION=0.40.1
if ! command -v go >/dev/null; then
  echo "CometBFT is built with Go. Install Go 1.25 or later." >&2
  exit 1
fi
cache=${XDG_CACHE_HOME:-$HOME/.cache}/quorumbench/cometbft-$VERSION-$(go env GOARCH)
mkdir -p "$cache"
# A second caller waits for the first one's build.
exec 9>"$cache/lock"
flock 9

if [[ ! -e $cache/bin/built ]]; then
  echo "Building CometBFT $VERSION into $cache; this takes some minutes, once." >&2
  modules=$(go env GOMODCACHE)
  CGO_ENABLED=0 GOMODCACHE=$modules GOPATH=$cache GOBIN='' \
    go install -trimpath -ldflags '-s -w' "$MODULE/cmd/cometbft@v$VERSION"
  touch "$cache/bin/built"
fi
# Go puts a cross-compiled program one folder deeper.
install -D "$(find "$cache/bin" -name cometbft -type f)" "$1/cometbft"
