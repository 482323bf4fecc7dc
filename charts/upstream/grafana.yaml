# Values for the upstream grafana chart. It shows the platform chart's dashboards to whoever can reach it.
fullnameOverride: quorumbench-grafana
rbac: {create: false}
automountServiceAccountToken: false
testFramework: {enabled: false}
grafana.ini:
  auth.anonymous: {enabled: true, org_role: Viewer}
  analytics: {check_for_updates: false, reporting_enabled: false}
  # Else it replaces its bundled Prometheus plugin with the newest at every start.
  plugins: {preinstall_auto_update: false}
  dashboards:
    min_refresh_interval: 2s
    default_home_dashboard_path: /var/lib/grafana/dashboards/quorumbench/quorumbench-live.json
datasources:
  datasources.yaml:
    apiVersion: 1
    datasources:
      - {name: Prometheus, uid: prometheus, type: prometheus, access: proxy, url: "http://quorumbench-prometheus", isDefault: true, jsonData: {timeInterval: 2s}}
dashboardProviders:
  dashboardproviders.yaml:
    apiVersion: 1
    providers:
      - {name: quorumbench, folder: quorumbench, type: file, options: {path: /var/lib/grafana/dashboards/quorumbench}}
dashboardsConfigMaps: {quorumbench: quorumbench-dashboards}
