monitoring:
  grafanaUrl: https://example.org/grafana
  readers: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  operator: {enabled: true, labels: {release: monitoring}, ruleLabels: {role: alerts}}
nightly: {enabled: false}
