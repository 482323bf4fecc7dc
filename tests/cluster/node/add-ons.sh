# shellcheck shell=bash
# What a cluster has before `make install`: volumes and, without a copy of Argo's chart, an Argo of its own.

# volume NAME SIZE
volume() {
  install -d -m 777 "volumes/$1"
  kubectl apply -f - <<END
apiVersion: v1
kind: PersistentVolume
metadata: {name: $1}
spec:
  capacity: {storage: $2}
  accessModes: [ReadWriteOnce]
  hostPath: {path: $STATE/volumes/$1}
END
}
volume results 10Gi
volume metrics 20Gi

if [[ -z $ARGO_CHART ]]; then
  kubectl apply --server-side -f "$UPSTREAM/argo-crds" >/dev/null
  kubectl wait --for condition=Established -f "$UPSTREAM/argo-crds" >/dev/null
  kubectl create configmap workflow-controller-configmap
  LEADER_ELECTION_DISABLE=true DEFAULT_REQUEUE_TIME=1s \
    start workflow-controller --executor-image localhost/argoproj/argoexec:test --executor-image-pull-policy Never
fi
