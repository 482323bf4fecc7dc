# Values for the upstream chaos-mesh chart. It can act on controllerManager.targetNamespace alone,
# which install.sh sets.
clusterScoped: false
enableProfiling: false
controllerManager:
  replicaCount: 1
  # The defaults make injection slow for a large committee.
  qps: 100
  burst: 200
  podChaos:
    podFailure: {pauseImage: "registry.k8s.io/pause:3.10"}
chaosDaemon:
  runtime: containerd
  socketPath: /run/containerd/containerd.sock
  # Validators' nodes are often tainted.
  tolerations: [{operator: Exists}]
dashboard: {create: false}
dnsServer: {create: false}
