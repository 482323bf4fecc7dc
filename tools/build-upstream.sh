#!/usr/bin/env bash
# Usage: build-upstream.sh [argo|chaos_mesh|prometheus]…. Builds those projects from their Go modules, once, and
# prints the folder that has them. The test cluster has no way out, so it cannot pull their images.
set -euo pipefail
readonly ARGO=github.com/argoproj/argo-workflows/v4 ARGO_VERSION=v4.0.5
# Chaos Mesh publishes no v2 module, so this is a commit after 2.8.3.
readonly CHAOS=github.com/chaos-mesh/chaos-mesh CHAOS_VERSION=v0.9.1-0.20260902003049-47411975a8cb
readonly CHAOS_API_VERSION=v0.0.0-20260906172039-d70b66ad97ac
# Prometheus 3.14.0, and the program that its chart reloads it with.
readonly PROMETHEUS=github.com/prometheus/prometheus/cmd/prometheus PROMETHEUS_VERSION=v0.314.0
readonly RELOADER=github.com/prometheus-operator/prometheus-operator/cmd/prometheus-config-reloader RELOADER_VERSION=v0.93.1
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
  install -D -m 644 -t "$folder/argo-crds" source/manifests/base/crds/minimal/argoproj.io_*.yaml
}

chaos_mesh() {
  go mod edit -replace "$CHAOS/api=$CHAOS/api@$CHAOS_API_VERSION" \
    -replace github.com/opencontainers/runtime-spec=github.com/opencontainers/runtime-spec@v1.2.0
  go get -tool "$CHAOS/cmd/"{chaos-controller-manager,chaos-daemon}"@$CHAOS_VERSION"
  CGO_ENABLED=1 build "$CHAOS/cmd/"{chaos-controller-manager,chaos-daemon}
  cp -r --no-preserve=mode "$(go list -m -f '{{.Dir}}' "$CHAOS")/helm/chaos-mesh" "$folder"
  # The API's module is four days newer than the chart, and gives one more field a default. Were the CRD to prune it,
  # the webhook would take every update for a change of the spec.
  sed -i 's/^\( *\)externalTargets:$/\1partitionBehavior: {type: string}\n&/' "$folder/chaos-mesh/crds/chaos-mesh.org_networkchaos.yaml"
}

prometheus() {
  go get -tool "$PROMETHEUS@$PROMETHEUS_VERSION" "$RELOADER@$RELOADER_VERSION"
  # The clouds' own kinds of discovery would take most of the build.
  CGO_ENABLED=0 build -tags remove_all_sd,enable_kubernetes_sd "$PROMETHEUS" "$RELOADER"
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
for project in "$@"; do
  [[ ! -e $folder/built-$project ]] || continue
  echo "Building $project into $folder; this takes some minutes, once." >&2
  mkdir -p "$folder" "$work/$project"
  (cd "$work/$project"; go mod init scratch; "$project") >&2
  touch "$folder/built-$project"
done
echo "$folder"
