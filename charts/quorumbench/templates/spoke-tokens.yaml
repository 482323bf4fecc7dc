{{- range $account, $tokens := .Values.spokeTokens }}
{{- if $tokens }}
---
apiVersion: v1
kind: Secret
metadata:
  name: quorumbench-{{ $account }}-tokens
  labels: {{- include "quorumbench.labels" $ | nindent 4 }}
data:
  {{- range $site, $token := $tokens }}
  {{ $site }}.token: {{ quote $token }}
  {{- end }}
{{- end }}
{{- end }}
