{{- if .Values.crd.install }}
{{ .Files.Get "crd.json" | fromJson | toYaml }}
{{- end }}
