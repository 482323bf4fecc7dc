#!/usr/bin/env bash
# Usage: install.sh install|uninstall. Acts on the current context, and on its cloud's other clusters.
# docs/kubernetes.md lists the variables.
set -euo pipefail
charts=$(dirname "$0")
# shellcheck source=charts/upstream/releases.sh
source "$charts/upstream/releases.sh"
# shellcheck source=charts/own-monitoring.sh
source "$charts/own-monitoring.sh"
# Apart from the benchmark's, so that whoever may create pods there cannot borrow a privileged account.
readonly CHAOS_NAMESPACE=$NAMESPACE-chaos

fail() {
  echo "$1" >&2
  exit 1
}

# on CONTEXT COMMAND…
on() { HELM_KUBECONTEXT=$1 "${@:2}"; }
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

# install_spoke REGION
install_spoke() {
  make_benchmark_namespace
  install_chaos_mesh
  install_autoscaler "$1"
  release quorumbench-spoke "$NAMESPACE" "$charts/spoke" --set-string "userPrefix=$(jq -r .identity.userPrefix "$cloud")"
}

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
  local monitoring=${MONITORING:-auto} images=$REGISTRY values=() running operator name region extra
  check_variables
  scratch=$(mktemp -d)
  trap 'rm -r "$scratch"' EXIT
  running=$(running_workflow)
  if [[ -n $cloud ]]; then
    [[ $REGISTRY != localhost ]] || images=$(jq -r .registry "$cloud")
    add_values "$(jq '{cloud: .}' "$cloud")"
    install_autoscaler "$(jq -r .hub "$cloud")"
    while read -r name region <&3; do on "$name" install_spoke "$region"; done 3< <(spokes)
  elif [[ $monitoring == auto ]] && own_grafana_loads_dashboards && operator=$(operator_values); then
    echo "Using the cluster's own Prometheus and Grafana."
    monitoring=own
    add_values "$operator"
  fi
  make_benchmark_namespace
  install_argo
  install_chaos_mesh
  if has_chaos_mesh; then
    make_chaos_namespace
    add_values "shaper: {enabled: true}"
  fi
  # Where `make dashboard` forwards Grafana to.
  [[ $monitoring == off || ${GRAFANA:-on} == off ]] || add_values "monitoring: {grafanaUrl: 'http://localhost:3000'}"
  [[ ${NIGHTLY:-off} == off ]] || add_values "nightly: {suspend: false}"
  add_values "images: {registry: '$images', tag: '$TAG'}"
  read -ra extra <<<"${HELM_ARGS:-}"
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
  local name
  remove_runs
  remove_releases
  while read -r name _ <&3; do
    on "$name" remove_runs
    on "$name" remove_releases
  done 3< <(spokes)
  echo "The results and Prometheus's history stay in their claims in namespace $NAMESPACE, and the next install finds them."
}

spokes() { [[ -z $cloud ]] || jq -r '.clusters[1:][] | "\(.name) \(.region)"' "$cloud"; }

for tool in kubectl helm; do
  type -P "$tool" >/dev/null || fail "Install $tool."
done
context=$(kubectl config current-context)
echo "Context: $context"
# A hub is always installed as one, so that its ceiling cannot be lost by a plain `make install`.
cloud=${CLOUD:-$charts/../terraform/platform.json}
if [[ ! -e $cloud || $(jq -r '.clusters[0].name' "$cloud") != "$context" ]]; then
  [[ -z ${CLOUD:-} ]] || fail "CLOUD: $CLOUD must be Terraform's output for the current context, which is $context"
  cloud=
  if kubectl get configmap quorumbench --namespace "$NAMESPACE" -o 'jsonpath={.data}' 2>/dev/null | grep certificateAuthority >/dev/null; then
    fail "CLOUD: this cluster is the hub of a cloud; name the file with Terraform's output, and use the context that has the cluster's name"
  fi
fi
"$1"
