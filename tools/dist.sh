#!/usr/bin/env bash
# Usage: dist.sh BINARY. Packs it with the manifests, the dashboards and the manual, and prints the archive's path.
set -euo pipefail
name=$("$1" --version | tr ' ' -)-$(uname -sm | tr 'A-Z ' a-z-)
rm -rf "dist/$name"
mkdir -p "dist/$name"
cp -R "$1" LICENSE README.md CHANGELOG.md docs examples experiments dashboards monitoring "dist/$name"
tar -C dist -czf "dist/$name.tar.gz" "$name"
rm -rf "dist/$name"
echo "dist/$name.tar.gz"
