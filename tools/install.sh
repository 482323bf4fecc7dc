#!/usr/bin/env bash
# Usage: install.sh LIST FOLDER. Installs the pinned conda-forge packages of LIST into FOLDER.
# A line with `==` names a Python package, which comes through pip.
set -euo pipefail
list=$1 folder=$2

client=$(command -v micromamba || command -v mamba || command -v conda || true)
if [[ -z $client ]]; then
  echo "The tools in $list come from conda-forge. Install micromamba, mamba or conda, and run this again." >&2
  exit 1
fi
mapfile -t packages < <(grep -v -e '^#' -e == "$list")
rm -rf "$folder"
"$client" create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "${packages[@]}"
if grep -q '^[^#]*==' "$list"; then
  grep '^[^#]*==' "$list" | xargs "$folder/bin/python" -m pip install --quiet --no-deps --root-user-action ignore
fi
cp "$list" "$folder/installed"
