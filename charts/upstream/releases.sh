# shellcheck shell=bash disable=SC2154
# The upstream charts, at their pinned versions. install.sh gives `charts`, `cluster`, `release` and `fail`.

# Names the namespace whose `make install` brought an upstream CRD, since CRDs outlive an uninstall.
readonly OURS=quorumbench.io/installed
readonly ARGO_CRD=workflows.argoproj.io CHAOS_MESH_CRD=networkchaos.chaos-mesh.org

# choose_chart PART VALUES CHART HELM-ARGUMENTS…: sets `chart` to the arguments for Helm.
# PART_CHART replaces CHART, and PART_ARGS come last.
choose_chart() {
  local source=$1_CHART arguments=$1_ARGS extra
  read -ra chart <<<"${!source:-$3}"
  read -ra extra <<<"${!arguments:-}"
  chart+=(--values "$charts/upstream/$2.yaml" "${@:4}" ${extra[@]+"${extra[@]}"})
}

has_crd() { [[ -n $(kubectl get crd "$1" --ignore-not-found -o name) ]]; }

installer_of() { kubectl get crd "$1" --ignore-not-found -o "jsonpath={.metadata.labels.${OURS//./\\.}}"; }

is_clusters_own() { has_crd "$1" && [[ -z $(installer_of "$1") ]]; }

# wants PART CRD RELEASE NAMESPACE-SUFFIX: whether to install the part. The cluster's own is never adopted.
wants() {
  local setting=${!1:-auto} installer
  [[ $setting != off ]] || return 1
  if is_clusters_own "$2"; then
    [[ $setting == auto ]] || fail "$1=on: the cluster has its own ($2); use $1=off"
    echo "Using the cluster's own $2."
    return 1
  fi
  installer=$(installer_of "$2")
  if [[ -n $installer && $installer != "$NAMESPACE" ]] && helm status "$3" --namespace "$installer$4" &>/dev/null; then
    fail "$1: release $3 serves namespace $installer alone; run \`make uninstall NAMESPACE=$installer\`, or use $1=off"
  fi
}

# release_with_crd CRD RELEASE-ARGUMENTS…
release_with_crd() {
  local status=0
  release "${@:2}" || status=$?
  # Also after a failure, so that the next attempt knows the CRDs for ours.
  if has_crd "$1"; then kubectl label --overwrite crd "$1" "$OURS=$NAMESPACE"; fi
  return "$status"
}

install_argo() {
  local chart installer
  wants ARGO "$ARGO_CRD" quorumbench-argo "" || return 0
  choose_chart ARGO argo-workflows "argo-workflows --repo https://argoproj.github.io/argo-helm --version 1.0.18"
  installer=$(installer_of "$ARGO_CRD")
  # The CRDs still name the release that was removed from the other namespace.
  [[ -z $installer || $installer == "$NAMESPACE" ]] || chart+=(--take-ownership)
  release_with_crd "$ARGO_CRD" quorumbench-argo "$NAMESPACE" "${chart[@]}"
}

# Chaos Mesh's chart draws new certificates and restarts its pods on every upgrade. This sum leaves out what it draws.
chaos_mesh_checksum() {
  local objects
  objects=$(helm template quorumbench-chaos --namespace "$CHAOS_NAMESPACE" "${chart[@]}") || return
  { echo "${CHAOS_MESH_ARGS:-}" && grep -Ev '^ *(rollme|caBundle|(ca|tls)\.(crt|key)):' <<<"$objects"; } | cksum | cut -d' ' -f1
}

# chaos_mesh_is_current LABEL
chaos_mesh_is_current() {
  [[ -n $(helm list --namespace "$CHAOS_NAMESPACE" --deployed --selector "$1" --short) ]] &&
    helm get manifest quorumbench-chaos --namespace "$CHAOS_NAMESPACE" | kubectl get --filename - &>/dev/null
}

install_chaos_mesh() {
  local chart label
  wants CHAOS_MESH "$CHAOS_MESH_CRD" quorumbench-chaos -chaos || return 0
  choose_chart CHAOS_MESH chaos-mesh "chaos-mesh --repo https://charts.chaos-mesh.org --version 2.8.3" \
    --set-string "controllerManager.targetNamespace=$NAMESPACE"
  make_chaos_namespace
  release quorumbench-chaos-rights "$CHAOS_NAMESPACE" "$charts/chaos-rights"
  label=quorumbench.io/checksum=$(chaos_mesh_checksum)
  if chaos_mesh_is_current "$label"; then
    echo "Chaos Mesh is up to date."
    return
  fi
  if [[ -n $running ]] && helm status quorumbench-chaos --namespace "$CHAOS_NAMESPACE" &>/dev/null; then
    fail "CHAOS_MESH: this change would restart Chaos Mesh under $running; wait for its end, or use CHAOS_MESH=off"
  fi
  release_with_crd "$CHAOS_MESH_CRD" quorumbench-chaos "$CHAOS_NAMESPACE" --labels "$label" "${chart[@]}"
}

# Whether a Chaos Mesh acts on the namespace, whoever installed it.
has_chaos_mesh() {
  is_clusters_own "$CHAOS_MESH_CRD" || helm status quorumbench-chaos --namespace "$CHAOS_NAMESPACE" &>/dev/null
}

install_prometheus() {
  local chart
  choose_chart PROMETHEUS prometheus "oci://ghcr.io/prometheus-community/charts/prometheus --version 29.27.0"
  release quorumbench-prometheus "$NAMESPACE" "${chart[@]}"
}

install_grafana() {
  local chart
  choose_chart GRAFANA grafana "grafana --repo https://grafana-community.github.io/helm-charts --version 12.11.1"
  release quorumbench-grafana "$NAMESPACE" "${chart[@]}"
}

# install_autoscaler PLACE: where Terraform has made the cluster.
install_autoscaler() {
  local chart
  [[ ${AUTOSCALER:-on} == on && -n $(cluster "$1" eks.version) ]] || return 0
  choose_chart AUTOSCALER cluster-autoscaler \
    "cluster-autoscaler --repo https://kubernetes.github.io/autoscaler --version 9.59.0" --set-string \
    "autoDiscovery.clusterName=$(cluster "$1" context),awsRegion=$(cluster "$1" site),image.tag=v$(cluster "$1" eks.version).0"
  release quorumbench-autoscaler kube-system "${chart[@]}"
}
