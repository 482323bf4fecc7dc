#!/usr/bin/env bash
# Unpacks Debian's cloud kernel, which has netem, and prints the folder that has it. Nothing is installed.
set -euo pipefail
for program in qemu-system-x86_64 cpio depmod; do
  command -v "$program" >/dev/null || { echo "The netem node needs Debian's qemu-system-x86, cpio and kmod." >&2 && exit 1; }
done
package=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ { print $2 }')
[[ -n $package ]] || { echo "The netem node needs Debian's kernel; run apt-get update." >&2 && exit 1; }
folder=${XDG_CACHE_HOME:-$HOME/.cache}/quorumbench/$package

if [[ ! -e $folder/unpacked ]]; then
  mkdir -p "$folder"
  cd "$folder"
  apt-get download -qq -o APT::Sandbox::User=root "$package" >&2
  dpkg-deb --extract ./*.deb .
  rm ./*.deb
  depmod --basedir . "${package#linux-image-}"
  touch unpacked
fi
echo "$folder"
