#!/usr/bin/env bash
# Usage: cluster.sh up | images | enter COMMAND… | down. A one-node Kubernetes with Argo and Chaos
# Mesh, in namespaces and cgroups of its own and with no route out. Needs root.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
checkout=$(cd "$here/../../.." && pwd)
state=$checkout/.tools/node
tools=$checkout/.tools/cluster

for program in containerd ctr buildah busybox iptables ipset tc conntrack openssl go cc; do
  command -v "$program" >/dev/null || { echo "The test cluster needs $program; .ci/run lists the packages." >&2 && exit 1; }
done
((EUID == 0)) || { echo "The test cluster needs root." >&2 && exit 1; }
upstream=$("$checkout/tools/build-upstream.sh")
environment=(
  "CHECKOUT=$checkout" "STATE=$state" "TOOLS=$tools" "UPSTREAM=$upstream" "HOME=$state" "KUBECONFIG=$state/admin.conf"
  "PATH=$state/bin:$tools/bin:$upstream/bin:/usr/sbin:/usr/bin:/sbin:/bin"
  AWS_EC2_METADATA_DISABLED=true CHECKPOINT_DISABLE=1 PYTHONDONTWRITEBYTECODE=1 LANG=C.UTF-8
)

# The node's first process, which takes all the others with it.
first_process() { [[ -e $state/unshare.pid ]] && pgrep -P "$(<"$state/unshare.pid")" -f "$here/boot.sh"; }

enter() { nsenter --target "$(first_process)" --net --mount --pid --uts --ipc env -C "$checkout" -i "${environment[@]}" "$@"; }

make_cgroups() {
  local controller path parent
  while IFS=: read -r _ controller path; do
    [[ -n $controller ]] || continue
    parent=/sys/fs/cgroup/${controller#name=}${path%/}
    mkdir "$parent/quorumbench-$$"
    echo "$parent/quorumbench-$$" >>"$state/cgroups"
    [[ $controller != cpuset ]] || cp "$parent"/cpuset.{cpus,mems} "$parent/quorumbench-$$"
  done </proc/self/cgroup
  [[ -s $state/cgroups ]] || { echo "The test cluster needs cgroup v1. Elsewhere, use kind." >&2 && exit 1; }
}

images() {
  mkdir -p "$state/bin"
  install "${CARGO_TARGET_DIR:-$checkout/target}/debug/quorumbench" "$state/bin"
  env -C "$checkout" "${environment[@]}" unshare --net "$here/images.sh" >"$state/log/images.log" 2>&1 ||
    { tail -n 30 "$state/log/images.log" >&2 && exit 1; }
}

import_images() { for archive in "$state"/images/*.tar; do enter ctr -n k8s.io images import "$archive" >/dev/null; done; }

up() {
  down
  mkdir -p "$state/log"
  images
  make_cgroups
  (
    while read -r cgroup; do echo "$BASHPID" >"$cgroup/cgroup.procs"; done <"$state/cgroups"
    exec env -i "${environment[@]}" setsid unshare --net --mount --pid --cgroup --uts --ipc --fork --kill-child \
      --mount-proc bash "$here/boot.sh"
  ) </dev/null >"$state/log/boot.log" 2>&1 &
  echo $! >"$state/unshare.pid"
  until [[ -e $state/ready ]]; do
    if ! kill -0 $! 2>/dev/null || ((SECONDS > 900)); then tail -n 30 "$state/log/boot.log" >&2 && exit 1; fi
    sleep 0.5
  done
}

down() {
  local process
  if process=$(first_process); then
    kill -KILL "$process"
    while [[ -e /proc/$process ]]; do sleep 0.2; done
  fi
  [[ ! -e $state/cgroups ]] || while read -r cgroup; do
    for _ in {1..20}; do
      [[ -d $cgroup ]] || break
      find "$cgroup" -depth -type d -exec rmdir {} + 2>/dev/null || sleep 0.5
    done
  done <"$state/cgroups"
  rm -rf "$state"
}

SECONDS=0
case $1 in
up | down) "$1" ;;
images) images && import_images ;;
enter) enter "${@:2}" ;;
esac
