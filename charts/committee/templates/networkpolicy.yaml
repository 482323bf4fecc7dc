# Validators reach each other and nothing else.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "committee.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: { {{- include "committee.selector" . -}} }
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { {{- include "committee.selector" . -}} }
        - podSelector:
            matchLabels: {app.kubernetes.io/name: quorumbench, app.kubernetes.io/component: runner}
    {{- with .Values.scrapers }}
    - from: {{ toJson . }}
      ports: [{port: 7000}, {port: 7003}]
    {{- end }}
  egress:
    - to:
        - podSelector:
            matchLabels: { {{- include "committee.selector" . -}} }
