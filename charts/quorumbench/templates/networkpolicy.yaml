{{- /* Results flow from the controller to Prometheus and on to Grafana. Each admits the next, and `readers`. */}}
{{- $controller := include "quorumbench.controller" . | fromYaml }}
{{- $prometheus := dict "app.kubernetes.io/instance" "quorumbench-prometheus" "app.kubernetes.io/component" "server" }}
{{- $grafana := dict "app.kubernetes.io/instance" "quorumbench-grafana" }}
{{- $fences := dict
  "controller" (dict "pods" $controller "next" $prometheus)
  "prometheus" (dict "pods" $prometheus "next" $grafana)
  "grafana" (dict "pods" $grafana)
}}
{{- range $name, $fence := $fences }}
{{- $peers := $.Values.monitoring.readers }}
{{- with $fence.next }}
{{- $peers = append $peers (dict "podSelector" (dict "matchLabels" .)) }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: quorumbench-{{ $name }}
  labels: {{- include "quorumbench.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{ toJson $fence.pods }}
  policyTypes: [Ingress]
  {{- /* A rule without peers would admit everyone. */}}
  {{- with $peers }}
  ingress: [{from: {{ toJson . }}}]
  {{- end }}
{{- end }}
