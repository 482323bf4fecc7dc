validators: [{index: 1, region: us-west-1}, {index: 3, region: us-west-1, metricLabels: {run: a-0}, resources: {limits: {cpu: 500m}}}]
peerNetworks: [10.0.0.0/16, 10.1.0.0/16]
token: not-a-real-token-for-lint
imagePullSecrets: [registry]
placement:
  onePerNode: true
  nodeSelector: {pool: validators}
  tolerations: [{key: dedicated, operator: Exists}]
scrapers: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
crashes: [crash-0]
