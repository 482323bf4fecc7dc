{{- if not .Values.results.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "quorumbench.claim" . }}
  labels: {{- include "quorumbench.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [{{ .Values.results.accessMode }}]
  {{- with .Values.results.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.results.size | quote }}}
{{- end }}
