{{- /* Has Argo copy what a step leaves in its outbox to the cloud's bucket. */}}
{{- define "quorumbench.outbox" -}}
{{- $endpoint := urlParse (.endpoint | default "https://s3.amazonaws.com") -}}
- name: results
  path: /tmp/outbox
  optional: true
  archive: {none: {}}
  s3:
    endpoint: {{ quote $endpoint.host }}
    insecure: {{ eq $endpoint.scheme "http" }}
    region: {{ .region | default "" | quote }}
    bucket: {{ quote .name }}
    key: {{ .folder | trimAll "/" | default "results" | quote }}
    {{- with .secret }}
    accessKeySecret: {name: {{ quote . }}, key: accessKey}
    secretKeySecret: {name: {{ quote . }}, key: secretKey}
    {{- else }}
    useSDKCreds: true
    {{- end }}
{{- end }}
