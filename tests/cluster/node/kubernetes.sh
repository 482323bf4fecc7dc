# shellcheck shell=bash
# Kubernetes as plain processes, with credentials that last two days.

# certify NAME SUBJECT OPTION…
certify() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
    -keyout "$1.key" -out "$1.crt" -subj "$2" "${@:3}" 2>/dev/null
}
signed=(-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE)
certify ca /CN=test-cluster
certify tls /CN=node "${signed[@]}" -addext "subjectAltName=IP:127.0.0.1,IP:$ADDRESS,IP:10.96.0.1,DNS:$NODE"
certify admin /O=system:masters/CN=admin "${signed[@]}"
openssl genrsa -out accounts.key 2048 2>/dev/null
kubectl config set-cluster "$NODE" --server "https://$ADDRESS:6443" --certificate-authority ca.crt --embed-certs
kubectl config set-credentials "$NODE" --client-certificate admin.crt --client-key admin.key --embed-certs
kubectl config set-context "$NODE" --cluster "$NODE" --user "$NODE"
kubectl config use-context "$NODE"

# shellcheck source=tests/cluster/node/runtime.sh disable=SC2154
source "$here/runtime.sh"
# As on a hardened cluster, a namespace that does not say what it needs admits no privileged pod.
cat >admission.yaml <<END
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: PodSecurity
    configuration:
      apiVersion: pod-security.admission.config.k8s.io/v1
      kind: PodSecurityConfiguration
      defaults: {enforce: baseline}
END

trust=()
if [[ $NODE == spoke ]]; then
  await test -s ../hub/tls.crt
  trust=(--oidc-issuer-url "https://$HUB_ADDRESS:6443" --oidc-ca-file ../hub/ca.crt --oidc-client-id quorumbench
    --oidc-username-claim sub --oidc-username-prefix quorumbench-hub:)
fi

start containerd --config containerd.toml
start etcd --data-dir /run/etcd
# This etcd cannot report a watch's progress, which these features need.
start kube-apiserver --feature-gates WatchList=false,SizeBasedListCostEstimate=false,DetectCacheInconsistency=false \
  --etcd-servers http://127.0.0.1:2379 --advertise-address "$ADDRESS" --service-cluster-ip-range 10.96.0.0/16 \
  --tls-cert-file tls.crt --tls-private-key-file tls.key --client-ca-file ca.crt --authorization-mode RBAC \
  --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
  --service-account-issuer "https://$ADDRESS:6443" --kubelet-preferred-address-types InternalIP \
  --allow-privileged --admission-control-config-file admission.yaml \
  --kubelet-client-certificate admin.crt --kubelet-client-key admin.key "${trust[@]}"
await ctr version
for archive in ../images/*.tar; do ctr -n k8s.io images import "$archive"; done
await kubectl get --raw /readyz
alone=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0)
start kube-controller-manager "${alone[@]}" --root-ca-file ca.crt --service-account-private-key-file accounts.key
start kube-scheduler "${alone[@]}"
start kubelet --kubeconfig "$KUBECONFIG" --config kubelet.yaml --node-ip "$ADDRESS"
start kube-proxy --kubeconfig "$KUBECONFIG" --proxy-mode iptables --conntrack-max-per-core 0 --oom-score-adj 0
await kubectl wait --for condition=Ready "node/$NODE" --timeout 1s
await kubectl get serviceaccount default
# As on EKS, anyone may read the keys that sign service accounts' tokens.
kubectl create clusterrolebinding issuer --clusterrole system:service-account-issuer-discovery --group system:unauthenticated
