#!/usr/bin/env bash
# Usage: install.sh install|uninstall. Acts on the current context, or on the clusters that CLOUD describes.
# docs/kubernetes.md lists the variables.
set -euo pipefail
charts=$(dirname "$0")
# shellcheck source=charts/upstream/releases.sh
source "$charts/upstream/releases.sh"
# shellcheck source=charts/own-monitoring.sh
source "$charts/own-monitoring.sh"
# shellcheck source=charts/cloud.sh
source "$charts/cloud.sh"
# shellcheck source=charts/images.sh
source "$charts/images.sh"
# Apart from the benchmark's, so that whoever may create pods there cannot borrow a privileged account.
readonly CHAOS_NAMESPACE=$NAMESPACE-chaos

fail() {
  echo "$1" >&2
  exit 1
}

require() {
  local tool
  for tool in "$@"; do type -P "$tool" >/dev/null || fail "Install $tool."; done
}

kubectl() { command kubectl --context "${HELM_KUBECONTEXT:-}" "$@"; }

# release NAME NAMESPACE HELM-ARGUMENTS…
release() {
  local force=
  # Else Helm 4 stops at a field that someone has changed, as `argo cron suspend` does.
  [[ $(helm version --short) == v3* ]] || force=--force-conflicts
  helm upgrade --install "$1" --namespace "$2" --wait --timeout 10m $force "${@:3}"
}

# make_namespace NAME LEVEL: with the Pod Security level that its pods need, unless an administrator has set one.
make_namespace() {
  local label=pod-security.kubernetes.io/enforce
  [[ -n $(kubectl get namespace "$1" --ignore-not-found -o name) ]] || kubectl create namespace "$1"
  [[ -n $(kubectl get namespace "$1" -o "jsonpath={.metadata.labels.${label//./\\.}}") ]] || kubectl label namespace "$1" "$label=$2"
}

make_benchmark_namespace() {
  make_namespace "$NAMESPACE" baseline
  # For a cluster's own Chaos Mesh that filters namespaces.
  kubectl annotate --overwrite namespace "$NAMESPACE" chaos-mesh.org/inject=enabled
}

make_chaos_namespace() { make_namespace "$CHAOS_NAMESPACE" privileged; }

check_variables() {
  local name
  for name in ARGO CHAOS_MESH MONITORING; do
    [[ ${!name:-auto} =~ ^(auto|on|off)$ ]] || fail "$name: use auto, on or off"
  done
  for name in AUTOSCALER GRAFANA NIGHTLY; do
    [[ ${!name:-on} =~ ^(on|off)$ ]] || fail "$name: use on or off"
  done
}

running_workflow() {
  has_crd "$ARGO_CRD" || return 0
  kubectl get "$ARGO_CRD" --namespace "$NAMESPACE" -o name \
    --selector app.kubernetes.io/name=quorumbench,workflows.argoproj.io/phase=Running
}

# add_values YAML: for the platform chart. In a file, so that it yields to whatever HELM_ARGS say.
add_values() {
  local file=$scratch/${#values[@]}.yaml
  echo "$1" >"$file"
  values+=(--values "$file")
}

install() {
  local monitoring=${MONITORING:-auto} images=$REGISTRY values=() running operator digests place extra
  check_variables
  read -ra extra <<<"${HELM_ARGS:-}"
  running=$(running_workflow)
  [[ -z $cloud || $REGISTRY != localhost ]] || images=$(jq -r '.registry // "localhost"' "$cloud")
  add_values "images: {registry: '$images', tag: '$TAG'}"
  make_benchmark_namespace
  digests=$(look_up_images "${values[@]}" ${extra[@]+"${extra[@]}"})
  add_values "$digests"
  if [[ -n $cloud ]]; then
    add_values "$(jq '{cloud: .}' "$cloud")"
    install_autoscaler 0
    for place in $(spokes); do on "$place" install_spoke "$place"; done
  elif [[ $monitoring == auto ]] && own_grafana_loads_dashboards && operator=$(operator_values); then
    echo "Using the cluster's own Prometheus and Grafana."
    monitoring=own
    add_values "$operator"
  fi
  install_argo
  install_chaos_mesh
  if has_chaos_mesh; then
    make_chaos_namespace
    add_values "shaper: {enabled: true}"
  fi
  [[ $monitoring == off ]] || add_values "monitoring: {scraped: true}"
  # Where `make dashboard` forwards Grafana to.
  [[ $monitoring == off || ${GRAFANA:-on} == off ]] || add_values "monitoring: {grafanaUrl: 'http://localhost:3000'}"
  [[ ${NIGHTLY:-off} == off ]] || add_values "nightly: {suspend: false}"
  release quorumbench "$NAMESPACE" "$charts/quorumbench" "${values[@]}" ${extra[@]+"${extra[@]}"}
  if [[ $monitoring != off && $monitoring != own ]]; then
    install_prometheus
    [[ ${GRAFANA:-on} == off ]] || install_grafana
  fi
}

# While the controller and Chaos Mesh can still clean up after them.
remove_runs() {
  local kind selector
  for kind in {cronworkflows,workflows}.argoproj.io podchaos networkchaos pods; do
    [[ $kind == *argo* ]] && selector=app.kubernetes.io/name=quorumbench || selector=quorumbench.io/trial
    if kubectl get "$kind" --namespace "$NAMESPACE" >/dev/null 2>&1; then
      kubectl delete "$kind" --namespace "$NAMESPACE" --selector "$selector" --timeout 3m
    fi
  done
}

# The autoscaler stays, to take the validators' nodes away.
remove_releases() {
  helm uninstall quorumbench{-grafana,-prometheus,,-spoke,-argo} --namespace "$NAMESPACE" --ignore-not-found --wait
  helm uninstall quorumbench-chaos{,-rights} --namespace "$CHAOS_NAMESPACE" --ignore-not-found --wait
}

uninstall() {
  local place
  remove_runs
  remove_releases
  for place in $(spokes); do
    on "$place" remove_runs
    on "$place" remove_releases
  done
  echo "The results and Prometheus's history stay in their claims in namespace $NAMESPACE, and the next install finds them."
}

require kubectl helm
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
find_cloud
echo "Context: ${HELM_KUBECONTEXT:-$(kubectl config current-context)}"
"$1"
