# shellcheck shell=bash disable=SC2154
# Finds out what the images' tags stand for. install.sh gives `charts`, `kubectl` and `fail`.

# look_up_images HELM-ARGUMENTS…: prints the platform chart's values with their digests.
look_up_images() {
  local pod manifest deadline=$((SECONDS + 600)) phase waiting
  manifest=$(helm template quorumbench "$charts/quorumbench" --namespace "$NAMESPACE" "$@" \
    --set images.lookUp=true --show-only templates/image-lookup.yaml) || return
  # Pods are refused until a new namespace has this.
  until kubectl get serviceaccount default --namespace "$NAMESPACE" &>/dev/null || ((SECONDS > deadline)); do sleep 1; done
  pod=$(kubectl create --namespace "$NAMESPACE" --filename - -o name <<<"$manifest") || return
  # shellcheck disable=SC2064
  trap "kubectl delete $pod --namespace $NAMESPACE --wait=false >&2" EXIT
  status() { kubectl get "$pod" --namespace "$NAMESPACE" -o "jsonpath=$1"; }

  until phase=$(status '{.status.phase}') && [[ $phase == Succeeded ]]; do
    waiting=$(status '{..waiting.reason} {..waiting.message} {.status.conditions[?(@.type=="PodScheduled")].message}')
    if [[ $phase == Failed ]]; then
      fail "The images do not run on this cluster's nodes; build them with its PLATFORMS: $(kubectl logs "$pod" --namespace "$NAMESPACE" --all-containers)"
    elif [[ $waiting =~ ImagePullBackOff|ErrImageNeverPull|InvalidImageName ]] || ((SECONDS > deadline)); then
      fail "REGISTRY: the cluster cannot start the images; use \`make push\` or \`make kind-load\` first: $waiting"
    fi
    sleep 1
  done
  digest() { status "{.status.containerStatuses[?(@.name==\"$1\")].imageID}" | grep -o 'sha256:.*'; }
  echo "images: {digests: {runner: '$(digest runner)', validator: '$(digest validator)'}}"
}
