{{- define "quorumbench.taggedImage" -}}
{{- $images := .root.Values.images -}}
{{ printf "%s/quorumbench-%s:%s" $images.registry .name ($images.tag | default .root.Chart.AppVersion) }}
{{- end }}

{{- /* Not empty where the images were loaded onto the nodes, and so have no registry to ask. */}}
{{- define "quorumbench.isLoaded" -}}
{{- if or (hasPrefix "localhost/" (print .Values.images.registry "/")) (eq .Values.images.pullPolicy "Never") }}true{{ end }}
{{- end }}

{{- define "quorumbench.image" -}}
{{- $digest := get .root.Values.images.digests .name -}}
{{ include "quorumbench.taggedImage" . }}{{ if and $digest (not (include "quorumbench.isLoaded" .root)) }}@{{ $digest }}{{ end }}
{{- end }}

{{- define "quorumbench.claim" -}}
{{ .Values.results.existingClaim | default "quorumbench-results" }}
{{- end }}

{{- define "quorumbench.labels" -}}
app.kubernetes.io/name: quorumbench
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "quorumbench.controller" -}}
app.kubernetes.io/name: quorumbench
app.kubernetes.io/component: controller
{{- end }}

{{- define "quorumbench.account" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .name }}
  labels: {{- include "quorumbench.labels" .root | nindent 4 }}
imagePullSecrets:
  {{- range .root.Values.images.pullSecrets }}
  - name: {{ quote . }}
  {{- else }} []
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .name }}
  labels: {{- include "quorumbench.labels" .root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .name }}}
subjects: [{kind: ServiceAccount, name: {{ .name }}, namespace: {{ .root.Release.Namespace | quote }}}]
{{- end }}
