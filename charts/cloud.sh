# shellcheck shell=bash disable=SC2154
# Installing on several clusters. install.sh gives `charts`, `scratch` and the functions.

# Sets `cloud` to a file with the checked description, or to nothing for a cluster that stands alone.
find_cloud() {
  local described=${CLOUD:-} made=$charts/../terraform/platform.json
  cloud=
  # A hub is always installed as one, so that its ceiling cannot be lost by a plain `make install`.
  if [[ -z $described && -e $made && $(jq -r '.clusters[0].context' "$made") == "$(kubectl config current-context)" ]]; then
    described=$made
  fi
  if [[ -n $described ]]; then
    require jq quorumbench
    cloud=$scratch/cloud.json
    quorumbench cloud check "$described" >"$cloud"
    HELM_KUBECONTEXT=$(cluster 0 context)
    export HELM_KUBECONTEXT
  elif kubectl get configmap quorumbench --namespace "$NAMESPACE" -o 'jsonpath={.data}' 2>/dev/null | grep clusters >/dev/null; then
    fail "CLOUD: this cluster is the hub of a cloud; name its platform.json, or use \`make cloud-up\` for the AWS testbed"
  fi
}

# cluster PLACE FIELD
cluster() { jq -r ".clusters[$1].$2 // empty" "$cloud"; }

# The places of all clusters but the hub.
spokes() { [[ -z $cloud ]] || jq -r '.clusters | keys[1:][]' "$cloud"; }

# on PLACE COMMAND…
on() { HELM_KUBECONTEXT=$(cluster "$1" context) "${@:2}"; }

# install_spoke PLACE
install_spoke() {
  local prefix account secret token
  prefix=$(jq -r '.userPrefix // empty' "$cloud")
  make_benchmark_namespace
  install_chaos_mesh
  install_autoscaler "$1"
  release quorumbench-spoke "$NAMESPACE" "$charts/spoke" --set-string "userPrefix=$prefix"
  [[ -z $prefix ]] || return 0
  for account in runner controller prometheus; do
    secret=("secret/quorumbench-hub-$account" --namespace "$NAMESPACE")
    kubectl wait "${secret[@]}" --for 'jsonpath={.data.token}' >/dev/null
    token=$(kubectl get "${secret[@]}" -o 'jsonpath={.data.token}')
    add_values "spokeTokens: {$account: {'$(cluster "$1" site)': '$token'}}"
  done
}
