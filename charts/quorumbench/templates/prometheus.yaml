# The scrape jobs and the rules, and an account that may discover the pods. `make install` gives them to
# its Prometheus; any other may use them too.
apiVersion: v1
kind: ConfigMap
metadata:
  name: quorumbench-prometheus-files
  labels: {{- include "quorumbench.labels" . | nindent 4 }}
data:
  alerts.yaml: {{ .Files.Get "alerts.yaml" | quote }}
  {{- $spokes := rest (.Values.cloud.clusters | default (list dict)) }}
  {{- range $spokes }}
  {{ .site }}.crt: {{ b64dec .certificateAuthority | quote }}
  {{- end }}
  scrape.yaml: |
    scrape_configs:
    {{- range $name, $endpoint := include "quorumbench.endpoints" . | fromYaml }}
      - job_name: quorumbench-{{ $name }}
        scrape_interval: {{ .interval }}
        scrape_timeout: {{ .interval }}
        metrics_path: {{ .path }}
        honor_labels: true
        kubernetes_sd_configs:
          {{- range concat (list dict) (ternary $spokes list (eq .component "validator")) }}
          - role: pod
            {{- with .site }}
            tls_config: {ca_file: /etc/quorumbench/{{ . }}.crt}
            authorization: {credentials_file: /identity/{{ if not $.Values.cloud.userPrefix }}{{ . }}.{{ end }}token}
            {{- end }}
            {{- with .endpoint }}
            api_server: {{ quote . }}
            {{- end }}
            namespaces: {names: [{{ quote $.Release.Namespace }}]}
            selectors:
              - role: pod
                label: app.kubernetes.io/name=quorumbench,app.kubernetes.io/component={{ $endpoint.component }}
          {{- end }}
        relabel_configs:
          - {action: keep, source_labels: [__meta_kubernetes_pod_container_port_name], regex: {{ .port }}}
          - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
          {{- if eq .component "validator" }}
          - {{ include "quorumbench.annotationLabels" $ }}
          {{- else }}
          - {target_label: instance, replacement: controller}
          {{- end }}
    {{- end }}
---
{{ include "quorumbench.account" (dict "root" . "name" "quorumbench-prometheus") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: quorumbench-prometheus
  labels: {{- include "quorumbench.labels" . | nindent 4 }}
rules: {{- include "quorumbench.discoverRules" . | nindent 2 }}
