#!/usr/bin/env bash
# Builds Argo Workflows and Chaos Mesh from their Go modules, once, and prints the folder that has
# their programs and CRDs. The test cluster has no way out, so it cannot pull their images.
set -euo pipefail
readonly ARGO=github.com/argoproj/argo-workflows/v4 ARGO_VERSION=v4.0.5
# Chaos Mesh publishes no v2 module, so this is a commit after 2.8.3.
readonly CHAOS=github.com/chaos-mesh/chaos-mesh CHAOS_VERSION=v0.9.1-0.20260902003049-47411975a8cb
readonly CHAOS_API_VERSION=v0.0.0-20260906172039-d70b66ad97ac
folder=${XDG_CACHE_HOME:-$HOME/.cache}/quorumbench/upstream-$(cksum <"$0" | cut -d' ' -f1)

# Without inlining, debug data and most garbage collection, the compiler is done sooner.
build() { GOGC=400 go build -mod=mod -trimpath -gcflags 'all=-l -dwarf=false' -ldflags '-s -w' -o "$folder/bin/" "$@"; }

argo() {
  go get -tool "$ARGO/cmd/"{workflow-controller,argoexec,argo}"@$ARGO_VERSION"
  cp -r --no-preserve=mode "$(go list -m -f '{{.Dir}}' "$ARGO")" source
  # A module's archive lacks symbolic links and the built web interface.
  cp source/workflow/executor/osspecific/signal_{darwin,linux}.go
  mkdir -p source/ui/dist/app
  echo >source/ui/dist/app/index.html
  go mod edit -replace "$ARGO=./source"
  CGO_ENABLED=0 build "$ARGO/cmd/"{workflow-controller,argoexec,argo}
  cp source/manifests/base/crds/minimal/argoproj.io_*.yaml "$folder/crds"
}

chaos_mesh() {
  go mod edit -replace "$CHAOS/api=$CHAOS/api@$CHAOS_API_VERSION" \
    -replace github.com/opencontainers/runtime-spec=github.com/opencontainers/runtime-spec@v1.2.0
  go get -tool "$CHAOS/cmd/"{chaos-controller-manager,chaos-daemon}"@$CHAOS_VERSION"
  CGO_ENABLED=1 build "$CHAOS/cmd/"{chaos-controller-manager,chaos-daemon}
  cp --no-preserve=mode "$(go list -m -f '{{.Dir}}' "$CHAOS")"/config/crd/bases/*.yaml "$folder/crds"
}

if [[ ! -e $folder/built ]]; then
  echo "Building Argo Workflows and Chaos Mesh into $folder; this takes about ten minutes, once." >&2
  mkdir -p "$folder/crds"
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  for project in argo chaos_mesh; do
    (mkdir "$work/$project"; cd "$work/$project"; go mod init scratch; "$project") >&2
  done
  touch "$folder/built"
fi
echo "$folder"
