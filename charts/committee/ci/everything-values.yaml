validators: [{region: us-east-1}, {region: us-west-1}, {region: us-east-1}, {region: us-west-1}]
token: not-a-real-token-for-lint
imagePullSecrets: [registry]
placement:
  onePerNode: true
  nodeSelector: {pool: validators}
  tolerations: [{key: dedicated, operator: Exists}]
scrapers: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
crashes: [crash-0]
