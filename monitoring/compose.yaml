# Prometheus and Grafana for local runs, on this machine's loopback.
name: quorumbench
services:
  prometheus:
    image: quay.io/prometheus/prometheus:v3.14.0
    network_mode: host
    command: [--config.file=/etc/quorumbench/prometheus.yaml, --web.listen-address=127.0.0.1:9090, --storage.tsdb.path=/prometheus]
    volumes: [".:/etc/quorumbench:ro"]
  grafana:
    image: docker.io/grafana/grafana:13.2.0
    network_mode: host
    environment:
      GF_SERVER_HTTP_ADDR: 127.0.0.1
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_PLUGINS_PREINSTALL_AUTO_UPDATE: "false"
      GF_DASHBOARDS_MIN_REFRESH_INTERVAL: 2s
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /dashboards/live.json
    volumes: ["../dashboards/json:/dashboards:ro"]
    configs:
      - {source: datasources, target: /etc/grafana/provisioning/datasources/quorumbench.yaml}
      - {source: dashboards, target: /etc/grafana/provisioning/dashboards/quorumbench.yaml}
configs:
  datasources:
    content: |
      apiVersion: 1
      datasources: [{name: Prometheus, uid: prometheus, type: prometheus, access: proxy, url: "http://127.0.0.1:9090", isDefault: true, jsonData: {timeInterval: 2s}}]
  dashboards:
    content: |
      apiVersion: 1
      providers: [{name: quorumbench, folder: quorumbench, type: file, options: {path: /dashboards}}]
