apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "committee.labels" . | nindent 4 }}
immutable: true
stringData:
  token: {{ required "token: give the run's token" .Values.token | quote }}
