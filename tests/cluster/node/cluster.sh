#!/usr/bin/env bash
# Usage: cluster.sh up [netem] | images | enter hub|spoke COMMAND… | down. Two one-node Kubernetes clusters, each
# in namespaces and cgroups of its own. Their pods reach each other and nothing else, and the spoke accepts the
# hub's service accounts, as on a cloud. With `netem` there is no spoke, and the hub has a second node. Needs root.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
checkout=$(cd "$here/../../.." && pwd)
root=$checkout/.tools/nodes
tools=$checkout/.tools/cluster
declare -A subnets=([hub]=10.244.0 [spoke]=10.244.1)

for program in containerd ctr buildah busybox iptables iptables-legacy ipset tc conntrack openssl go cc; do
  command -v "$program" >/dev/null || { echo "The test cluster needs $program; .ci/run lists the packages." >&2 && exit 1; }
done
((EUID == 0)) || { echo "The test cluster needs root." >&2 && exit 1; }
for chart in ARGO_CHART PROMETHEUS_CHART; do
  [[ -z ${!chart:-} || ${!chart} == /* && -e ${!chart} ]] || { echo "$chart: give the whole path of a copy of the chart." >&2 && exit 1; }
done
upstream=$("$checkout/tools/build-upstream.sh" argo chaos_mesh ${PROMETHEUS_CHART:+prometheus})
[[ -e $tools/../engines/cometbft ]] || "$checkout/tools/cometbft.sh" "$tools/../engines"

# choose NODE: the one that the functions below act on.
choose() {
  state=$root/$1
  environment=(
    "NODE=$1" "ADDRESS=${subnets[$1]}.1" "HUB_ADDRESS=${subnets[hub]}.1" "NODES=$root" "STATE=$state" "TOOLS=$tools"
    "UPSTREAM=$upstream" "HOME=$state" "KUBECONFIG=$state/admin.conf"
    "ARGO_CHART=${ARGO_CHART:-}" "PROMETHEUS_CHART=${PROMETHEUS_CHART:-}"
    "PATH=$root/bin:$tools/bin:$upstream/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    AWS_EC2_METADATA_DISABLED=true CHECKPOINT_DISABLE=1 PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1 LANG=C.UTF-8
  )
}

# The node's first process, which takes all the others with it.
first_process() { [[ -e $state/unshare.pid ]] && pgrep -P "$(<"$state/unshare.pid")" -f "$here/boot.sh"; }

enter() {
  choose "$1"
  nsenter --target "$(first_process)" --net --mount --pid --uts --ipc env -C "$checkout" -i "${environment[@]}" "${@:2}"
}

make_cgroups() {
  local controller path parent own=quorumbench-${state##*/}-$$
  while IFS=: read -r _ controller path; do
    [[ -n $controller ]] || continue
    parent=/sys/fs/cgroup/${controller#name=}${path%/}
    mkdir "$parent/$own"
    echo "$parent/$own" >>"$state/cgroups"
    [[ $controller != cpuset ]] || cp "$parent"/cpuset.{cpus,mems} "$parent/$own"
  done </proc/self/cgroup
  [[ -s $state/cgroups ]] || { echo "The test cluster needs cgroup v1. Elsewhere, use kind." >&2 && exit 1; }
}

images() {
  choose hub
  mkdir -p "$root/bin" "$state"
  install "${CARGO_TARGET_DIR:-$checkout/target}/debug/quorumbench" "$root/bin"
  env -C "$checkout" "${environment[@]}" unshare --net "$here/images.sh" >"$root/images.log" 2>&1 ||
    { tail -n 30 "$root/images.log" >&2 && exit 1; }
}

import_images() {
  for node in hub spoke; do
    [[ -e $root/$node/ready ]] || continue
    for archive in "$root"/images/*.tar; do enter "$node" ctr -n k8s.io images import "$archive" >/dev/null; done
  done
}

boot() {
  choose "$1"
  mkdir -p "$state/log"
  make_cgroups
  (
    while read -r cgroup; do echo "$BASHPID" >"$cgroup/cgroup.procs"; done <"$state/cgroups"
    exec env -i "${environment[@]}" setsid unshare --net --mount --pid --cgroup --uts --ipc --fork --kill-child \
      --mount-proc bash "$here/boot.sh"
  ) </dev/null >"$state/log/boot.log" 2>&1 &
  echo $! >"$state/unshare.pid"
}

await_ready() {
  choose "$1"
  until [[ -e $state/ready ]]; do
    if ! kill -0 "$(<"$state/unshare.pid")" 2>/dev/null || ((SECONDS > 900)); then tail -n 30 "$state/log/boot.log" >&2 && exit 1; fi
    sleep 0.5
  done
}

# One cable, and a route each way.
link() {
  local hub spoke
  hub=$(choose hub && first_process) spoke=$(choose spoke && first_process)
  nsenter --target "$hub" --net ip link add peer type veth peer name peer netns "$spoke"
  for ends in "hub spoke" "spoke hub"; do
    enter "${ends% *}" ip link set peer up
    enter "${ends% *}" ip route add "${subnets[${ends#* }]}.0/24" via "${subnets[${ends#* }]}.1" dev peer onlink
  done
}

up_with_netem() {
  local kernel
  kernel=$("$here/../guest/kernel.sh")
  down
  images
  boot hub
  await_ready hub
  enter hub "$here/../guest/join.sh" "$kernel"
}

up() {
  down
  images
  boot hub
  boot spoke
  await_ready hub
  await_ready spoke
  link
}

stop() {
  local process
  choose "$1"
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
}

down() {
  stop hub
  stop spoke
  rm -rf "$root"
}

SECONDS=0
case $1 in
up) if [[ ${2:-} == netem ]]; then up_with_netem; else up; fi ;;
down) down ;;
images) images && import_images ;;
enter) enter "${@:2}" ;;
esac
