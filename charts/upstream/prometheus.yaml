# Values for the upstream prometheus chart. It scrapes quorumbench alone, with the platform chart's files and account.
rbac: {create: false}
serviceAccounts:
  server: {create: false, name: quorumbench-prometheus}
scrapeConfigs: null
scrapeConfigFiles: [/etc/quorumbench/scrape.yaml]
serverFiles:
  prometheus.yml:
    rule_files: [/etc/quorumbench/alerts.yaml]
server:
  fullnameOverride: quorumbench-prometheus
  global: {evaluation_interval: 10s}
  # The nightly trends are Prometheus's own history.
  retention: 90d
  retentionSize: 16GB
  persistentVolume:
    size: 20Gi
    annotations: {helm.sh/resource-policy: keep}
  extraConfigmapMounts:
    - {name: quorumbench, configMap: quorumbench-prometheus-files, mountPath: /etc/quorumbench, readOnly: true}
  # A cloud's other clusters accept one of these tokens.
  extraVolumes:
    - name: identity
      projected:
        sources:
          - serviceAccountToken: {audience: quorumbench, path: token}
          - secret: {name: quorumbench-prometheus-tokens, optional: true}
  extraVolumeMounts: [{name: identity, mountPath: /identity}]
configmapReload:
  prometheus:
    extraVolumeDirs: [/etc/quorumbench]
    extraVolumeMounts: [{name: server-quorumbench, mountPath: /etc/quorumbench, readOnly: true}]
# Switch it on, and give it a receiver, to have alerts sent.
alertmanager: {enabled: false}
kube-state-metrics: {enabled: false}
prometheus-node-exporter: {enabled: false}
prometheus-pushgateway: {enabled: false}
