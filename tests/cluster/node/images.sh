#!/usr/bin/env bash
# Builds the test cluster's images into $NODES/images. Ours come from the real Containerfile, with
# the binary that the tests have built already. The others have their programs where their charts look.
set -euo pipefail
here=$(dirname "$0")
# shellcheck source=tests/cluster/node/programs.sh
source "$here/programs.sh"
work=$NODES/images
rm -rf "$work"
mkdir -p "$work"
engine=(buildah --root "$work/store" --runroot "$work/run" --storage-driver vfs)
options=(--pull-never --isolation chroot)
tree=$work/tree

# build NAME INSTRUCTION…: makes an image of the tree, and empties that for the next.
build() {
  printf '%s\n' 'FROM scratch' 'COPY . /' 'ENV PATH=/bin' "${@:2}" >"$work/Containerfile"
  "${engine[@]}" build "${options[@]}" --file "$work/Containerfile" --tag "localhost/$1:test" "$tree"
  rm -r "$tree"
}

save() { "${engine[@]}" push --disable-compression "localhost/$1:test" "oci-archive:$work/${1##*/}.tar:localhost/$1:test"; }

image() {
  build "$@"
  save "$1"
}

images/stage.sh "$tree" "$NODES/bin/quorumbench" "$TOOLS/bin/helm"
install -D "$TOOLS/../engines/cometbft" "$tree/bin/cometbft"
build files
ENGINE="${engine[*]}" ENGINES=cometbft REGISTRY=localhost TAG=test \
  BUILD_ARGS="${options[*]} --build-arg FILES=localhost/files:test --build-arg COMETBFT=localhost/files:test" \
  images/images.sh build
save quorumbench-cometbft
save quorumbench-validator
save quorumbench-runner

place "$tree" /bin/busybox busybox
ln -s busybox "$tree/bin/tar"
image pause 'ENTRYPOINT ["busybox", "sh", "-c", "trap exit TERM; busybox sleep 86400 & wait"]'

place "$tree" /bin/busybox busybox
image crashing 'ENTRYPOINT ["busybox", "sh", "-c", "echo no licence key found; exit 3"]'

place "$tree" /usr/local/bin/chaos-controller-manager chaos-controller-manager
image chaos-mesh/chaos-mesh

# With legacy iptables, as upstream's image has.
place "$tree" /usr/local/bin/chaos-daemon chaos-daemon
place "$tree" /bin/iptables iptables-legacy
for program in busybox ip ipset tc; do place "$tree" "/bin/$program" "$program"; done
cp -r --parents /usr/lib/*/xtables "$tree"
cc -static -o "$tree/usr/local/bin/nsexec" "$here/nsexec.c"
mkdir "$tree/run"
image chaos-mesh/chaos-daemon

place "$tree" /bin/argoexec argoexec
install -d -m 1777 "$tree/tmp"
image argoproj/argoexec 'ENTRYPOINT ["argoexec"]'

if [[ -n $ARGO_CHART ]]; then
  place "$tree" /bin/workflow-controller workflow-controller
  image argoproj/workflow-controller 'USER 8737'
  place "$tree" /bin/argo argo
  image argoproj/argocli 'USER 8737' 'ENTRYPOINT ["argo"]'
fi

if [[ -n $PROMETHEUS_CHART ]]; then
  for program in prometheus prometheus-config-reloader; do
    place "$tree" "/bin/$program" "$UPSTREAM/bin/$program"
    image "$program" "ENTRYPOINT [\"$program\"]"
  done
fi

find "$work" -mindepth 1 -maxdepth 1 ! -name '*.tar' -exec rm -rf {} +
