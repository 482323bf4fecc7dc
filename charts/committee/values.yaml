# One entry for each validator in this cluster. `region` is a label for its site, and empty where the network has none.
# `metricLabels` go onto its series, and its own `resources` override those below.
validators: [{index: 0, region: ""}]
# The run's token, of 16 characters or more.
token: ""
# An image that keeps the validator contract.
image: localhost/quorumbench-validator:0.1.0
# An image with the quorumbench binary, for the load generator.
loadImage: localhost/quorumbench-validator:0.1.0
# For the validator's image.
imagePullPolicy: IfNotPresent
# For the load generator's.
loadImagePullPolicy: IfNotPresent
# Names of Secrets that hold registry credentials.
imagePullSecrets: []
# The validator's resources.
resources:
  requests: {cpu: 10m, memory: 64Mi}
# The load generator's resources. A CPU limit would make it late.
loadResources:
  requests: {cpu: 10m, memory: 16Mi}
# Tolerations of every run; those in `placement` are added.
tolerations: []
# Node labels of every run; those in `placement` are added.
nodeSelector: {}
# Give every validator a node to itself, whatever `placement` says.
onePerNode: false
# The address ranges of the other clusters, where a committee spans several.
peerNetworks: []
# The manifest's `placement`.
placement: {onePerNode: false, nodeSelector: {}, tolerations: []}
# NetworkPolicy peers that may read /metrics.
scrapers:
  - namespaceSelector: {}
    podSelector:
      matchLabels: {app.kubernetes.io/name: prometheus}
# Labels for every object.
labels: {}
# The names of the PodChaos objects that will crash validators.
crashes: []
# What the shaper is to do in each pod's network, as JSON; empty for nothing.
shaping: ""
# The pods end by themselves after this long.
deadlineSeconds: 7200
